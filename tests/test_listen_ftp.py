import contextlib
import ftplib
import io
import random
import socket

import headrace as hr
import pytest
from harness import DEADLINE, drained, wait_until
from headrace.processors import ListenFTP
from listening import HOST, curl, listening

LARGE = random.Random(2).randbytes(3 << 20)


def control_port(run):
    return next(one.port for one in run.engine.listen_ports() if list(one.application_protocols) == ["ftp"])


@contextlib.contextmanager
def connected(run, client=None):
    with contextlib.closing(client or ftplib.FTP()) as client:
        client.connect(HOST, control_port(run), timeout=DEADLINE)
        yield client


def test_uploads_are_confirmed_once_they_are_queued(state):
    with listening(ListenFTP(0), state=state) as run, connected(run) as client:
        client.login()
        client.storbinary("STOR empty", io.BytesIO())
        client.cwd(client.mkd("in box"))
        assert (client.pwd(), client.nlst()) == ("/in box", [])
        client.storbinary("STOR café.bin", io.BytesIO(LARGE))
        client.storlines("STOR ../../../etc/notes.txt", io.BytesIO(b"a\r\n"))
        queued = run.engine.queue("listen-out").peek()
        names = [(one.attributes["path"], one.attributes["filename"]) for one in queued]
        assert names == [("/", "empty"), ("/in box/", "café.bin"), ("/etc/", "notes.txt")]
        client.quit()
    with hr.Engine(state) as engine:
        assert drained(engine) == [b"", LARGE, b"a\r\n"]


def test_passive_ports_are_declared_and_kept_to():
    with listening(ListenFTP(0, passive_ports="21200-21209")) as run, connected(run) as client:
        client.login()
        assert {client.makepasv()[1] for _ in range(12)} <= set(range(21200, 21210))
        assert 21200 in [one.port for one in run.engine.listen_ports()]
        for refused in ("PORT 127,0,0,1,0,0", "RETR anything", "DELE anything"):
            with pytest.raises(ftplib.error_perm):
                client.sendcmd(refused)


def test_only_the_right_password_lets_a_client_upload(tmp_path):
    (tmp_path / "a.csv").write_text("1,2\n")
    with listening(ListenFTP(0, username="ana", password="open sesame")) as run:
        with connected(run) as client, pytest.raises(ftplib.error_perm, match="530"):
            client.storbinary("STOR a", io.BytesIO(b"x"))
        upload = ["-T", tmp_path / "a.csv", f"ftp://{HOST}:{control_port(run)}/day/"]
        assert [curl("-u", user, *upload) for user in ("ana:wrong", "bo:open sesame", "ana:open sesame")] == [
            530,
            530,
            226,
        ]
        assert drained(run.engine) == [b"1,2\n"]


def test_a_file_that_is_too_large_abandoned_or_unwanted_is_not_stored():
    with listening(ListenFTP(0, max_file_size=10), max_count=1) as run:
        with connected(run) as client:
            client.login()
            with client.transfercmd("STOR abandoned") as data:
                data.sendall(b"half")
                client.close()
                wait_until(lambda: run.details.get("refused") == "1")
        with connected(run) as client:
            client.login()
            with pytest.raises(ftplib.error_perm, match="552"):
                client.storbinary("STOR large", io.BytesIO(b"x" * 11))
            client.storbinary("STOR fits", io.BytesIO(b"x" * 10))
            with pytest.raises(ftplib.error_temp, match="450"):
                client.storbinary("STOR unwanted", io.BytesIO(b"y"))
        assert drained(run.engine) == [b"x" * 10]


@pytest.mark.parametrize(
    "give_up",
    [
        lambda control: control.sendall(b"ABOR\r\n"),
        lambda control: control.sendall(b"ABOR\r\n", socket.MSG_OOB),
        lambda control: control.sendall(b"\xff\xf4\xff", socket.MSG_OOB),
        lambda control: control.sendall(b"QUIT\r\n"),
        lambda control: control.shutdown(socket.SHUT_WR),
    ],
    ids=["abort", "urgent abort", "interrupt", "quit", "leave"],
)
@pytest.mark.parametrize("earlier", [b"", b"NOOP\r\n"])
def test_an_upload_that_the_client_gives_up_is_not_stored(earlier, give_up):
    with listening(ListenFTP(0)) as run, connected(run) as client:
        client.login()
        with client.transfercmd("STOR half") as data:
            client.sock.sendall(earlier)
            data.sendall(LARGE)
            give_up(client.sock)
            with pytest.raises(ftplib.error_temp, match="426"):
                client.voidresp()
        assert drained(run.engine) == []


def test_a_client_goes_on_after_an_abort_and_may_keep_its_connection_alive():
    with listening(ListenFTP(0)) as run, connected(run) as client:
        client.login()
        with client.transfercmd("STOR half"):
            assert (client.abort()[:3], client.getresp()[:3]) == ("426", "226")
        with client.transfercmd("STOR whole") as data:
            client.putcmd("NOOP")
            data.sendall(b"whole")
        assert (client.getresp()[:3], client.getresp()[:3]) == ("226", "200")
        assert drained(run.engine) == [b"whole"]


def test_a_file_shorter_than_announced_is_not_stored():
    with listening(ListenFTP(0)) as run, connected(run) as client:
        client.login()
        client.voidcmd("ALLO 5")
        with pytest.raises(ftplib.error_temp, match=r"426 .* 4 of the announced 5 bytes"):
            client.storbinary("STOR half", io.BytesIO(b"half"))
        client.storbinary("STOR unannounced", io.BytesIO(b"x"))
        client.voidcmd("ALLO 5")
        client.storbinary("STOR whole", io.BytesIO(b"whole"))
        assert drained(run.engine) == [b"x", b"whole"]


def test_with_tls_nothing_is_taken_in_the_clear(certificates):
    with listening(ListenFTP(0, ssl_context_service="tls"), services=certificates.services()) as run:
        with connected(run) as client, pytest.raises(ftplib.error_perm, match="534"):
            client.login()
        with connected(run, ftplib.FTP_TLS(context=certificates.client("ana"))) as client:
            client.login()
            with pytest.raises(ftplib.error_perm, match="521"):
                client.storbinary("STOR clear", io.BytesIO(b"x"))
            client.prot_p()
            client.storbinary("STOR secret", io.BytesIO(LARGE))
        [flowfile] = run.engine.drain("out")
        assert (flowfile.read() == LARGE, flowfile.attributes["client.certificate.subject.dn"]) == (
            True,
            "CN=ana,O=Tests",
        )


def test_any_command_gets_one_reply():
    chance = random.Random(3)
    commands = [b"CWD", b"MKD", b"PWD", b"CDUP", b"STOR", b"LIST", b"TYPE", b"AUTH", b"PROT", b"x", b""]
    words = [b" ", b"/", b"\\", b"..", b".", b'"', b"\xc3\xa9", b"\xff", b"\0", b"a"]
    with listening(ListenFTP(0)) as run, connected(run) as client:
        client.login()
        for _ in range(2000):
            client.sock.sendall(
                b"".join([chance.choice(commands), b" ", *chance.choices(words, k=4), b"\r\n"])
            )
            assert client.getline()[:3].isdigit()
        assert client.sendcmd("NOOP") == "200 Fine"
