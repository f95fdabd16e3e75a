"""Runs a command as systemd does a service, and prints its notifications as JSON once all its processes have ended."""
import json
import os
import select
import socket
import struct
import sys

address = os.path.abspath("notify")
inbox = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
inbox.bind(address)
inbox.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
all_ended, held_by_all = os.pipe()
main = os.fork()
if main == 0:
    listener = socket.create_server(("127.0.0.1", 0))
    os.dup2(listener.fileno(), 3)
    os.set_inheritable(held_by_all, True)
    pid = str(os.getpid())
    given = dict(NOTIFY_SOCKET=address, LISTEN_FDS="1", LISTEN_PID=pid, WATCHDOG_PID=pid)
    os.execvpe(sys.argv[1], sys.argv[1:], os.environ | given)
os.close(held_by_all)

messages = []
awaited = [all_ended, os.pidfd_open(main)]
while ready := select.select([inbox, *awaited], [], [], None if awaited else 0)[0]:
    if inbox in ready:
        text, parts, _, _ = inbox.recvmsg(4096, 4096)
        numbers = {kind: struct.unpack(f"{len(data) // 4}i", data) for _, kind, data in parts}
        files = numbers.get(socket.SCM_RIGHTS, ())
        sender = numbers[socket.SCM_CREDENTIALS][0]
        messages.append([sender == main, text.decode().replace(f"={main}", "=main"), len(files)])
        for file in files:
            os.close(file)
    awaited = [each for each in awaited if each not in ready]
os.unlink(address)
print(json.dumps(messages))
sys.exit(os.waitstatus_to_exitcode(os.waitpid(main, 0)[1]))
