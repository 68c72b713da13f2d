# BusyBox alone, with no Python. It is also the image's shell if SECOND_NAME is `sh`.
FROM scratch
ARG SECOND_NAME
COPY usr/lib/x86_64-linux-gnu/libc.so.6 usr/lib/x86_64-linux-gnu/libresolv.so.2 /lib/x86_64-linux-gnu/
COPY usr/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2 /lib64/
COPY usr/bin/busybox /bin/busybox
COPY usr/bin/busybox /bin/${SECOND_NAME}
