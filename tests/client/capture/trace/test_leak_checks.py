"""LeakSanitizer traces its own process. It finds the same under our tracers as without them."""

import shlex

import pytest

from tests.client.desk import SEALCASE, gaps_of

pytestmark = pytest.mark.needs("gcc")

# Only a register of a busy thread points to one block, and only a sleeping thread's stack to another.
THREADS = r"""
#include <pthread.h>
#include <sanitizer/lsan_interface.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static sem_t ready;
static volatile uintptr_t hidden;

static void *allocates(void *size) { hidden = ~(uintptr_t)malloc((size_t)size); return 0; }
static void hide_block(size_t size) {
    pthread_t thread;
    pthread_create(&thread, 0, allocates, (void *)size);
    pthread_join(thread, 0);
}
static void *spins(void *unused) {
    uintptr_t block = ~hidden;
    for (hidden = 0;;) __asm__ volatile("" : "+r"(block));
}
static void *sleeps(void *unused) {
    void *volatile block = malloc(22);
    for (sem_post(&ready); block;) pause();
    return 0;
}
static void *opens_files(void *unused) {
    for (;;) if (access("t.c", F_OK)) _exit(9);
}
static void *starts_threads(void *unused) {
    for (pthread_t thread;; pthread_join(thread, 0)) pthread_create(&thread, 0, (void *(*)(void *))getpid, 0);
}

int main(int count, char **words) {
    pthread_t thread;
    sem_init(&ready, 0, 0);
    hide_block(11);
    pthread_create(&thread, 0, spins, 0);
    while (hidden) usleep(100);
    pthread_create(&thread, 0, sleeps, 0);
    sem_wait(&ready);
    pthread_create(&thread, 0, opens_files, 0);
    pthread_create(&thread, 0, starts_threads, 0);
    int found = 0;
    for (int round = 0; round < 5; round++) found += __lsan_do_recoverable_leak_check();
    dprintf(1, "%d leaks at first\n", found);
    if (count > 1) hide_block(33);
    return 0;
}
"""

# A child with the helper's flags, which asks for a process that is not its parent.
STRANGER = r"""
#define _GNU_SOURCE
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

static char stack[1 << 16];
static volatile int may_begin;
static pid_t other;

static int helps(void *unused) {
    long registers[64];
    while (!may_begin) sched_yield();
    dprintf(1, "%s\n", ptrace(PTRACE_ATTACH, other, 0, 0) ? strerror(errno) : "attached");
    dprintf(1, "%s\n", ptrace(12, other, 0, registers) ? strerror(errno) : "read");
    ptrace(PTRACE_ATTACH, getppid(), 0, 0);
    return 0;
}

int main(void) {
    if (!(other = fork())) pause();
    pid_t helper = clone(helps, stack + sizeof stack, CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_UNTRACED, 0);
    may_begin = 1;
    waitpid(helper, 0, __WALL);
    kill(other, SIGKILL);
    puts("went on");
}
"""


def build(desk):
    desk.write(t_c=THREADS)
    desk.sh("gcc -O1 -pthread -fsanitize=address t.c -o t")


def test_a_program_without_leaks_passes_while_it_is_sealed_and_rerun(desk):
    build(desk)
    # A listing is what gives the rerun a tracer too.
    assert desk.sealcase("run", "--", "sh", "-c", "ls; ./t").stdout.endswith("0 leaks at first\n")
    seal = desk.last()
    assert (seal.predicate.capture, gaps_of(seal)) == ("trace", [])
    assert desk.rerun(seal).verdict == "reproduced"


def test_only_the_block_that_nothing_points_to_is_a_leak(desk):
    build(desk)
    summary = "SUMMARY: AddressSanitizer: 33 byte(s) leaked in 1 allocation(s)."
    assert summary in desk.sh("! ./t leak 2>&1")
    assert summary in desk.sealcase("run", "--", "sh", "-c", "ls; ./t leak", exits=1).stderr
    assert desk.last().predicate.capture == "trace"
    assert desk.rerun(desk.last()).verdict == "reproduced"


def test_a_run_inside_a_run_is_checked_too(desk):
    build(desk)
    said = desk.sealcase("run", "--", "sh", "-c", f"{shlex.join(SEALCASE)} run -- ./t")
    assert said.stdout == "0 leaks at first\n"
    assert said.stderr.count("sealcase: sealed ") == 2
    assert "not traced" not in said.stderr


def test_a_helper_gets_only_its_own_process_which_goes_on_once_the_helper_has_ended(desk):
    desk.write(t_c=STRANGER)
    desk.sh("gcc t.c -o t")
    said = desk.sealcase("run", "--", "./t").stdout
    assert said.splitlines() == ["Operation not permitted", "No such process", "went on"]
