"""The threads that run a kernel's groups. The caller leads, and keeps the GIL only for one group.

Each member starts on its own stretch of the groups, whose data its cache may still hold from the
last kernel, and then helps the others. Long passes take a stretch from either end in turn, so that
each begins with what the last one left in the cache.

Workers wait in native code. They spin for a moment after a kernel, since the next often follows
within microseconds, and then sleep on a lock. They sleep at once if BLAS needs their cores.
A thread that spins offers its core now and then, as the one that it waits for may have no other.

A worker can also be lent for an *errand*, a Python call that releases the GIL.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import sys
import threading
from collections.abc import Callable
from typing import Any

from ..fused import Permit
from ..lifetimes import keep_forever
from ..threads import Job, imported, run_counted

_SPINS = 4000
_SPINS_PER_YIELD = 1024  # some tens of microseconds, beside which the system call costs little
_SLOT = 8  # words in a cache line

# The team's words: 0 kernel, 1 arguments, 2 members at work, 3 open, 4 generation, 5 retired,
# 6 resting, 7 backward, 8 workers inside. Member n, the leader being 0, has a slot at 16 + 8n:
# 0 whether it sleeps, 1 its lock, 2 the next group of its stretch, 3 the end of that, 4 its number,
# 5 the sum of the stretch's first and last group, 6 whether it is lent.
_SOURCE = """
declare i32 @acquire(ptr, i32)
declare void @release(ptr)
declare i64 @to_number(ptr)
declare ptr @from_number(i64)
declare ptr @contents(ptr)
declare ptr @drop_gil()
declare void @take_gil(ptr)
declare i32 @yield()
{declare_pause}

define internal void @relax(i64 %spins) nounwind {{
start:
  {pause}
  %since = urem i64 %spins, {spins_per_yield}
  %due = icmp eq i64 %since, 0
  br i1 %due, label %offer, label %done
offer:
  call i32 @yield()
  br label %done
done:
  ret void
}}

define internal void @wake(ptr %slot) nounwind {{
start:
  %slept = atomicrmw xchg ptr %slot, i64 0 seq_cst
  %asleep = icmp ne i64 %slept, 0
  br i1 %asleep, label %unlock, label %done
unlock:
  %lock.at = getelementptr i64, ptr %slot, i64 1
  %lock = load ptr, ptr %lock.at
  call void @release(ptr %lock)
  br label %done
done:
  ret void
}}

; Makes one worker look at its slot. Any thread may call it, even while a kernel runs.
define void @rouse(ptr %team, ptr %slot) nounwind {{
  %generation = getelementptr i64, ptr %team, i64 4
  atomicrmw add ptr %generation, i64 1 seq_cst
  call void @wake(ptr %slot)
  ret void
}}

define internal void @drain(ptr %team, i64 %me) nounwind {{
start:
  %kernel = load ptr, ptr %team
  %arguments.at = getelementptr i64, ptr %team, i64 1
  %arguments = load ptr, ptr %arguments.at
  %members.at = getelementptr i64, ptr %team, i64 2
  %members = load i64, ptr %members.at
  %direction.at = getelementptr i64, ptr %team, i64 7
  %direction = load i64, ptr %direction.at
  %backward = icmp ne i64 %direction, 0
  br label %visit
visit:
  %visited = phi i64 [0, %start], [%following, %drained]
  %turn = add i64 %me, %visited
  %owner = urem i64 %turn, %members
  %next = getelementptr [8 x i64], ptr %team, i64 %owner, i64 18
  %end.at = getelementptr i64, ptr %next, i64 1
  %end = load i64, ptr %end.at
  %glimpse = load atomic i64, ptr %next monotonic, align 8
  %unfinished = icmp slt i64 %glimpse, %end
  br i1 %unfinished, label %take, label %drained
take:
  %group = atomicrmw add ptr %next, i64 1 seq_cst
  %valid = icmp slt i64 %group, %end
  br i1 %valid, label %run, label %drained
run:
  %mirror.at = getelementptr i64, ptr %next, i64 3
  %mirror = load i64, ptr %mirror.at
  %mirrored = sub i64 %mirror, %group
  %chosen = select i1 %backward, i64 %mirrored, i64 %group
  %number = trunc i64 %chosen to i32
  call void %kernel(ptr %arguments, i32 %number)
  br label %take
drained:
  %following = add i64 %visited, 1
  %more = icmp slt i64 %following, %members
  br i1 %more, label %visit, label %done
done:
  ret void
}}

define internal void @lead(ptr %team, ptr %kernel, ptr %arguments, i64 %from, i64 %groups, i64 %workers) nounwind {{
start:
  %arguments.at = getelementptr i64, ptr %team, i64 1
  %members.at = getelementptr i64, ptr %team, i64 2
  %open = getelementptr i64, ptr %team, i64 3
  %generation = getelementptr i64, ptr %team, i64 4
  %inside = getelementptr i64, ptr %team, i64 8
  %members = add i64 %workers, 1
  store ptr %kernel, ptr %team
  store ptr %arguments, ptr %arguments.at
  store i64 %members, ptr %members.at
  br label %share
share:
  %member = phi i64 [0, %start], [%served, %share]
  %first = phi i64 [%from, %start], [%end, %share]
  %served = add i64 %member, 1
  %scaled = mul i64 %served, %groups
  %shared.out = udiv i64 %scaled, %members
  %end = add i64 %from, %shared.out
  %next = getelementptr [8 x i64], ptr %team, i64 %member, i64 18
  %end.at = getelementptr i64, ptr %next, i64 1
  store i64 %first, ptr %next
  store i64 %end, ptr %end.at
  %last = sub i64 %end, 1
  %mirror = add i64 %first, %last
  %mirror.at = getelementptr i64, ptr %next, i64 3
  store i64 %mirror, ptr %mirror.at
  %unserved = icmp slt i64 %served, %members
  br i1 %unserved, label %share, label %shared
shared:
  %alone = icmp eq i64 %workers, 0
  br i1 %alone, label %work, label %announce
announce:
  %resting = getelementptr i64, ptr %team, i64 6
  store atomic i64 0, ptr %resting monotonic, align 8
  store atomic i64 1, ptr %open seq_cst, align 8
  atomicrmw add ptr %generation, i64 1 seq_cst
  br label %check
check:
  %worker = phi i64 [0, %announce], [%following, %check]
  %slot = getelementptr [8 x i64], ptr %team, i64 %worker, i64 24
  call void @wake(ptr %slot)
  %following = add i64 %worker, 1
  %more = icmp slt i64 %following, %workers
  br i1 %more, label %check, label %work
work:
  call void @drain(ptr %team, i64 0)
  store atomic i64 0, ptr %open seq_cst, align 8
  br label %wait
wait:
  %spins = phi i64 [0, %work], [%spun, %linger]
  %busy = load atomic i64, ptr %inside seq_cst, align 8
  %idle = icmp eq i64 %busy, 0
  br i1 %idle, label %done, label %linger
linger:
  %spun = add i64 %spins, 1
  call void @relax(i64 %spun)
  br label %wait
done:
  ret void
}}

; A Python function of the team's address, and then the kernel's, its arguments, the first group,
; the number of groups and of workers. Through ctypes, the call would outlast a small kernel.
define ptr @enter(ptr %self, ptr %given, i64 %count) nounwind {{
start:
  %objects = load [5 x ptr], ptr %given
  %kernel.object = extractvalue [5 x ptr] %objects, 0
  %arguments.object = extractvalue [5 x ptr] %objects, 1
  %from.object = extractvalue [5 x ptr] %objects, 2
  %groups.object = extractvalue [5 x ptr] %objects, 3
  %workers.object = extractvalue [5 x ptr] %objects, 4
  %kernel.number = call i64 @to_number(ptr %kernel.object)
  %kernel = inttoptr i64 %kernel.number to ptr
  %arguments = call ptr @contents(ptr %arguments.object)
  %from = call i64 @to_number(ptr %from.object)
  %groups = call i64 @to_number(ptr %groups.object)
  %single = icmp eq i64 %groups, 1
  br i1 %single, label %alone, label %together
alone:
  %group = trunc i64 %from to i32
  call void %kernel(ptr %arguments, i32 %group)
  br label %done
together:
  %team.number = call i64 @to_number(ptr %self)
  %team = inttoptr i64 %team.number to ptr
  %workers = call i64 @to_number(ptr %workers.object)
  %thread = call ptr @drop_gil()
  call void @lead(ptr %team, ptr %kernel, ptr %arguments, i64 %from, i64 %groups, i64 %workers)
  call void @take_gil(ptr %thread)
  br label %done
done:
  %result = call ptr @from_number(i64 0)
  ret ptr %result
}}

define void @serve(ptr %team, ptr %slot) nounwind {{
start:
  %open = getelementptr i64, ptr %team, i64 3
  %generation = getelementptr i64, ptr %team, i64 4
  %retired = getelementptr i64, ptr %team, i64 5
  %resting = getelementptr i64, ptr %team, i64 6
  %inside = getelementptr i64, ptr %team, i64 8
  %me.at = getelementptr i64, ptr %slot, i64 4
  %me = load i64, ptr %me.at
  %lock.at = getelementptr i64, ptr %slot, i64 1
  %lock = load ptr, ptr %lock.at
  br label %enter
enter:
  %seen = load atomic i64, ptr %generation seq_cst, align 8
  atomicrmw add ptr %inside, i64 1 seq_cst
  %state = load atomic i64, ptr %open seq_cst, align 8
  %is_open = icmp ne i64 %state, 0
  br i1 %is_open, label %work, label %leave
work:
  call void @drain(ptr %team, i64 %me)
  br label %leave
leave:
  atomicrmw sub ptr %inside, i64 1 seq_cst
  %quit = load atomic i64, ptr %retired seq_cst, align 8
  %lent.at = getelementptr i64, ptr %slot, i64 6
  %lent = load atomic i64, ptr %lent.at seq_cst, align 8
  %called = or i64 %quit, %lent
  %stay = icmp eq i64 %called, 0
  br i1 %stay, label %spin, label %done
spin:
  %spins = phi i64 [0, %leave], [%spun, %unchanged]
  %now = load atomic i64, ptr %generation seq_cst, align 8
  %changed = icmp ne i64 %now, %seen
  br i1 %changed, label %enter, label %unchanged
unchanged:
  %spun = add i64 %spins, 1
  call void @relax(i64 %spun)
  %early = icmp slt i64 %spun, {spins}
  %rest = load atomic i64, ptr %resting monotonic, align 8
  %wanted = icmp eq i64 %rest, 0
  %patient = and i1 %early, %wanted
  br i1 %patient, label %spin, label %doze
doze:
  store atomic i64 1, ptr %slot seq_cst, align 8
  %latest = load atomic i64, ptr %generation seq_cst, align 8
  %missed = icmp ne i64 %latest, %seen
  br i1 %missed, label %cancel, label %sleep
cancel:
  %unclaimed = atomicrmw xchg ptr %slot, i64 0 seq_cst
  %cancelled = icmp ne i64 %unclaimed, 0
  br i1 %cancelled, label %enter, label %sleep
sleep:
  call i32 @acquire(ptr %lock, i32 1)
  br label %enter
done:
  ret void
}}
"""


def _slot(member: int) -> int:
    return _SLOT * (member + 2)


def _python_function(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


_new_lock = _python_function("PyThread_allocate_lock", ctypes.c_void_p)
_acquire = _python_function("PyThread_acquire_lock", ctypes.c_int, ctypes.c_void_p, ctypes.c_int)


_IMPORTED = {
    **{"acquire": "PyThread_acquire_lock", "release": "PyThread_release_lock"},
    **{"to_number": "PyLong_AsLongLong", "from_number": "PyLong_FromLongLong"},
    **{"drop_gil": "PyEval_SaveThread", "take_gil": "PyEval_RestoreThread"},
    "contents": "PyBytes_AsString",
}
_FAST_CALL = 0x80  # METH_FASTCALL
_new_function = _python_function(
    "PyCFunction_NewEx", ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
)


def _system_yield() -> Any:
    if sys.platform == "win32":
        return ctypes.windll.kernel32.SwitchToThread
    return ctypes.CDLL(None).sched_yield


@functools.cache
def _native() -> tuple[Any, Any, Any]:
    """The `PyMethodDef` of `enter`, and `serve` and `rouse`."""
    compiler = imported(f"{__package__}.compiler")
    declaration, call = compiler.PAUSE
    source = _SOURCE.format(
        declare_pause=declaration,
        pause=call,
        spins=_SPINS,
        spins_per_yield=_SPINS_PER_YIELD,
    )
    functions = {name: getattr(ctypes.pythonapi, known) for name, known in _IMPORTED.items()}
    functions["yield"] = _system_yield()
    pointer = ctypes.c_void_p
    addresses = {name: ctypes.cast(found, pointer).value for name, found in functions.items()}
    code = keep_forever(compiler.load(source, "enter", "serve", "rouse", imported=addresses))
    name = keep_forever(ctypes.create_string_buffer(b"kernel"))
    method = (pointer * 4)(ctypes.addressof(name), code.symbols["enter"], _FAST_CALL, None)
    of_slot = ctypes.CFUNCTYPE(None, pointer, pointer)
    return keep_forever(method), of_slot(code.symbols["serve"]), of_slot(code.symbols["rouse"])


class Errand:
    """A call that is offered to another thread. Whichever comes to it first makes it."""

    def __init__(self, call: Callable[[], Any]) -> None:
        self._call: Any = call
        self._claim: dict[None, Job | None] = {}  # `setdefault` settles a race in one step

    def attempt(self) -> None:
        """On the other thread."""
        job = Job(self._call)
        if self._claim.setdefault(None, job) is job:
            run_counted(job)

    def result(self) -> Any:
        job = self._claim.setdefault(None, None)
        return self._call() if job is None else job.result()

    def end(self) -> None:
        """After this, nothing runs it or holds its operands."""
        if (job := self._claim.setdefault(None, None)) is not None:
            job.wait()
        self._call = None


class Team:
    """Runs one kernel at a time. Workers start when there first is enough work for them."""

    def __init__(self, size: int) -> None:
        self._size, self._workers = size, 0
        self._threads: dict[int, threading.Thread] = {}
        self._errands: dict[int, Errand] = {}
        self._words = keep_forever((ctypes.c_int64 * (_SLOT * (size + 2)))())
        self._address = ctypes.addressof(self._words)
        method, self._serve, self._rouse = _native()
        self._enter = _new_function(method, self._address, None)
        for number in range(1, size):
            slot = _slot(number)
            self._words[slot + 1], self._words[slot + 4] = _new_lock(), number
            _acquire(self._words[slot + 1], 1)

    def run(
        self,
        kernel: object,
        arguments: object,
        first: int,
        groups: int,
        permit: Permit | None = None,
    ) -> None:
        helpers = min(groups, self._size) - 1
        if self._workers < helpers:
            self._hire(helpers)
        if permit is not None:
            if permit.is_void:
                return
            permit.is_used = True
        self._enter(kernel, arguments, first, groups, helpers)

    def lend(self, errand: Errand) -> None:
        """To a worker that has none, if there is one. This needs no lock."""
        for number in range(1, self._size):
            slot = _slot(number)
            if not self._words[slot + 6]:
                self._hire(number)
                self._errands[number], self._words[slot + 6] = errand, 1
                self._rouse(self._address, self._address + 8 * slot)
                return

    def _hire(self, count: int) -> None:
        """No thread starts at shutdown or without memory; the others then take its share."""
        hired = self._workers
        self._workers = count if count > hired else hired
        for number in range(hired + 1, count + 1):
            worker = threading.Thread(
                target=self._work, args=(number,), name="tenferro", daemon=True
            )
            if self._threads.setdefault(number, worker) is worker and not sys.is_finalizing():
                with contextlib.suppress(RuntimeError):
                    worker.start()

    def _work(self, number: int) -> None:
        slot = _slot(number)
        while not self._words[5]:
            self._serve(self._address, self._address + 8 * slot)
            if number in self._errands:
                self._errands.pop(number).attempt()
            self._words[slot + 6] = 0

    def turn_round(self) -> None:
        self._words[7] ^= 1

    def rest(self) -> None:
        self._words[6] = 1

    def retire(self) -> None:
        self._words[5] = 1
        self._enter(0, b"", 0, 0, self._size - 1)
