"""The generator's own traffic. Each command runs in a pod's network namespace."""
import json, select, socket, struct, sys, time
from contextlib import suppress

KINDS = {"tcp": socket.SOCK_STREAM, "udp": socket.SOCK_DGRAM}


def open_socket(protocol, address):
    six = ":" in address
    family = socket.AF_INET6 if six else socket.AF_INET
    if protocol == "icmp":
        return socket.socket(family, socket.SOCK_RAW, 58 if six else 1)
    return socket.socket(family, KINDS[protocol])


def echo_request(address, size):
    """Each has a new id, or conntrack would take it for a part of an earlier flow."""
    own = time.monotonic_ns() % 0x7FFF
    kind, checksum = (128, 0) if ":" in address else (8, 0xFFFF - 0x0800 - own)
    return struct.pack("!BBHHH", kind, 0, checksum, own, 0) + bytes(size)


def exchange(protocol, address, port, size, seconds):
    """Raises OSError unless an answer comes."""
    with open_socket(protocol, address) as link:
        link.settimeout(seconds)
        link.connect((address, port))
        if protocol == "udp":
            link.send(bytes(size))
            link.recv(2000)
        elif protocol == "icmp":
            link.send(echo_request(address, size))
            offset, reply = (0, 129) if ":" in address else (20, 0)
            while link.recv(2000)[offset] != reply:
                pass


def serve(ports, loopback_port, noise_file):
    """Accepts TCP and echoes UDP. While the file names a flow, it also sends that, 20 times a second."""
    listeners = []
    for address, port in [("::", port) for port in ports] + [("127.0.0.1", loopback_port)]:
        for protocol in KINDS:
            listeners.append(open_socket(protocol, address))
            listeners[-1].bind((address, port))
            if protocol == "tcp":
                listeners[-1].listen()
    due = 0
    while True:
        for ready in select.select(listeners, [], [], 0.05)[0]:
            with suppress(OSError):
                if ready.type == socket.SOCK_STREAM:
                    ready.accept()[0].close()
                else:
                    ready.sendto(*ready.recvfrom(2000))
        if time.monotonic() > due:
            due = time.monotonic() + 0.05
            with suppress(OSError, ValueError), open(noise_file) as file:
                exchange(*json.load(file), 8, 0.001)


def from_every_port(address, port):
    """Leaves a conntrack entry for each source port that a later UDP flow could have."""
    with socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_UDP) as raw:
        raw.setblocking(False)
        raw.setsockopt(socket.SOL_SOCKET, 32, 1 << 26)  # SO_SNDBUFFORCE
        for source in range(1024, 65536):
            raw.sendto(struct.pack("!HHHH", source, port, 8, 0), (address, 0))


globals()[sys.argv[1]](*json.loads(sys.argv[2]))
