"""Follows the flow of data between a run's processes, files and pipes.

A shell opens a redirected file itself and then lends it to a child as standard input or output. Such a file belongs
to the children that run while it is lent, not to the shell, or every later command would inherit it.
"""

from collections import Counter
from collections.abc import Iterable
from itertools import islice

from msgspec import Struct, field

from sealcase.capture.trace.file_log import FileLog
from sealcase.capture.trace.flow import Edge, Node
from sealcase.capture.trace.runner_watch import RunnerState

_FILES_INHERITED = 32


class Process(Struct):
    """One traced process. Its threads share it."""

    node: Node
    program: str = ""
    tests: RunnerState = field(default_factory=RunnerState)
    logs_packs: bool = False
    """Whether it is a git that notes which objects it reads from a pack."""
    is_sealcase: bool = False
    """Whether it says that it is a nested `sealcase run`."""
    standard: dict[int, tuple[Node, Edge]] = {}
    """What is on descriptors 0 to 2, with the edge that ends when it is replaced."""
    opened: dict[str, tuple[Node, list[Edge]]] = {}
    """Each file that it opened, with the edges that the open made."""
    lent: Counter[Edge] = field(default_factory=Counter)
    """How many children were started with each of its standard streams."""


class _Pipe(Struct):
    """Whoever made a pipe uses each end that no process takes as a standard stream."""

    node: Node
    reading: Edge
    writing: Edge

    def give_away(self, *, reading: bool) -> None:
        """Notes that a process took one end, which its maker therefore doesn't use."""
        edge = self.reading if reading else self.writing
        edge.cancel()


class FlowFollower:
    """A pipe goes by the name that `/proc` gives its ends, such as `pipe:[4711]`."""

    def __init__(self, log: FileLog) -> None:
        self._log = log
        self._flow = log.flow
        self._pipes: dict[str, _Pipe] = {}

    def start(self, parent: Process | None) -> Process:
        child = Process(self._flow.add_node())
        if parent is None:
            return child
        child.program = parent.program
        child.is_sealcase = parent.is_sealcase
        child.tests = RunnerState(parent.tests.launch, parent.tests.within)
        self._flow.end(self._flow.connect(parent.node, child.node))
        # The child may make one of its parent's latest files its standard input or output.
        for path in islice(reversed(parent.opened), _FILES_INHERITED):
            child.opened[path] = (parent.opened[path][0], [])
        for number, (node, edge) in parent.standard.items():
            self._attach(child, number, node)
            parent.lent[edge] += 1
        return child

    def open_file(self, process: Process, path: str, *, reads: bool, writes: bool, empties: bool = False) -> None:
        node = self._log.open(path, reads=reads, writes=writes, empties=empties)
        edges = []
        if reads:
            edges.append(self._flow.connect(node, process.node))
        # What is written to these can't be read back from them.
        if writes and not path.startswith(("/dev/null", "/dev/tty", "/dev/pts/")):
            edges.append(self._flow.connect(process.node, node))
        process.opened[path] = (node, edges)

    def name_file(self, process: Process, path: str) -> None:
        """Follows the link by which a process gives a nameless file its name."""
        self._flow.connect(process.node, self._log.make(path))

    def make_pipe(self, process: Process, ends: Iterable[str]) -> None:
        node = self._flow.add_node()
        pipe = _Pipe(node, self._flow.connect(node, process.node), self._flow.connect(process.node, node))
        self._pipes.update((end, pipe) for end in ends)

    def open_pipe(self, process: Process, name: str, *, reads: bool) -> bool:
        """Follows a pipe that is opened by a path, as in `diff <(a) <(b)`. Returns whether the run made it."""
        pipe = self._pipes.get(name)
        if pipe:
            pipe.give_away(reading=reads)
            self._connect(process, pipe.node, reads=reads)
        return pipe is not None

    def redirect(self, process: Process, number: int, opened: str) -> None:
        """Follows a `dup2` that makes a file or a pipe one of the standard streams."""
        if number in process.standard:
            _, edge = process.standard.pop(number)
            # Lent to several children, it fed a loop that the shell read itself.
            if number == 0 and process.lent[edge] == 1:
                edge.cancel()
            self._flow.end(edge)
        pipe = self._pipes.get(opened)
        if pipe:
            pipe.give_away(reading=number == 0)
            self._attach(process, number, pipe.node)
        elif opened in process.opened:
            node, edges = process.opened[opened]
            for edge in edges:
                edge.cancel()
            self._attach(process, number, node)

    def _attach(self, process: Process, number: int, node: Node) -> None:
        process.standard[number] = (node, self._connect(process, node, reads=number == 0))

    def _connect(self, process: Process, node: Node, *, reads: bool) -> Edge:
        """Lets data flow from a file or pipe into a process that reads it, or else the other way."""
        if reads:
            return self._flow.connect(node, process.node)
        return self._flow.connect(process.node, node)
