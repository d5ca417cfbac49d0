"""A worker's main loop. Calls come over a socket of their own, so printing cannot corrupt them."""

import sys
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from regbench.harness.task import Fault
from regbench.runs.records import Status
from regbench_backends.errors import Unsupported, UsageError

_OUT_OF_MEMORY = ("MemoryError", "ResourceExhausted", "RESOURCE_EXHAUSTED")


def serve(connection: Connection) -> None:
    with suppress(OSError):  # when memory runs out, the system should end this, not the run
        Path("/proc/self/oom_score_adj").write_text("1000")
    sys.path.append(str(Path.cwd()))  # last, so that a stray keras.py shadows nothing
    while True:
        function, argument = connection.recv()
        try:
            reply = function(argument)
        except (Fault, UsageError) as error:
            reply = error
        except Unsupported as error:
            reply = Fault(Status.SKIPPED, str(error))
        except BaseException as error:  # a backend may even call sys.exit
            traceback.print_exc()
            reply = Fault(Status.FAILED, _reason(error))
        connection.send(reply)


def _reason(error: BaseException) -> str:
    text = f"{type(error).__name__}: {' '.join(str(error).split())[:300]}".removesuffix(": ")
    text = text.encode(errors="replace").decode()
    return f"out of memory ({text})" if any(sign in text for sign in _OUT_OF_MEMORY) else text


if __name__ == "__main__":
    with suppress(EOFError):
        serve(Connection(int(sys.argv[1])))
