"""The operator's entry point: it sets up logging, signals and the event loop."""

import asyncio
import gc
import logging
import signal
import sys

import prometheus_client
import structlog
import uvloop

from muster.controller.lifecycle import operate
from muster.controller.options import Options
from muster.kube.kubeconfig import Config

log = structlog.get_logger()


def run(config: Config, options: Options, warnings: list[str]) -> None:
    for warning in warnings:
        log.warning(warning)
    prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
    # Reference counting frees nearly all that a reconcile allocates, so look for cycles less often.
    # A look through the second generation would pause a restart of 5,000 pods for 0.1 s.
    gc.freeze()
    gc.set_threshold(20_000, 100)
    uvloop.run(_until_signalled(config, options))


async def _until_signalled(config: Config, options: Options) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    await operate(config, options, stop)


def set_up_logs(level: str, as_json: bool) -> None:
    """Configure logging. Both formats escape their values, so a job cannot forge a log line."""
    processors = structlog.processors
    first = ["timestamp", "level", "event"]
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            processors.add_log_level,
            processors.TimeStamper(fmt="iso"),
            processors.format_exc_info,
            processors.JSONRenderer() if as_json else processors.KeyValueRenderer(key_order=first),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    logging.basicConfig(handlers=[_LibraryLogs()], level=logging.WARNING)
    logging.captureWarnings(True)


class _LibraryLogs(logging.Handler):
    """Writes the log records of asyncio and aiohttp in the operator's own format."""

    def emit(self, record: logging.LogRecord) -> None:
        log.log(record.levelno, record.getMessage(), logger=record.name, exc_info=record.exc_info)
