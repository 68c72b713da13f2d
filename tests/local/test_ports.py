import socket

from muster.local.ports import remembered_port


def test_the_port_is_the_same_after_a_restart_unless_another_program_has_it(tmp_path):
    file = tmp_path / "port"
    file.write_text("damaged")
    with remembered_port(file) as first:
        socket.create_server(("127.0.0.1", first)).close()
    with remembered_port(file) as again, socket.create_server(("127.0.0.1", again)):
        assert again == first
        with remembered_port(file) as other:
            assert int(file.read_text()) == other != first
