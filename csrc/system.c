#if defined(__linux__) && !defined(_GNU_SOURCE)
#define _GNU_SOURCE
#endif
#include "system.h"

#include <stdint.h>

static void (*thread_body)(size_t); /* the library has only one kind of thread */

#if defined(_WIN32)
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

static SRWLOCK lock = SRWLOCK_INIT;
static CONDITION_VARIABLE woken = CONDITION_VARIABLE_INIT;

double nnc_seconds(void) {
    LARGE_INTEGER count, frequency;
    QueryPerformanceCounter(&count);
    QueryPerformanceFrequency(&frequency);
    return (double)count.QuadPart / (double)frequency.QuadPart;
}

size_t nnc_usable_cores(void) {
    DWORD_PTR process = 0, system;
    GetProcessAffinityMask(GetCurrentProcess(), &process, &system);
    size_t cores = 0;
    for (; process; process &= process - 1) cores++;
    /* The mask is empty if the process spans several groups of processors. */
    return cores ? cores : GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
}

static DWORD WINAPI enter_thread(void *argument) {
    thread_body((size_t)(uintptr_t)argument);
    return 0;
}

bool nnc_start_thread(void (*run)(size_t), size_t argument) {
    if (!thread_body) thread_body = run;
    HANDLE thread = CreateThread(NULL, 0, enter_thread, (void *)(uintptr_t)argument, 0, NULL);
    return thread && CloseHandle(thread);
}

bool nnc_on_fork(void (*forget)(void)) { return (void)forget, true; }

void nnc_prefer_huge_pages(void *memory, size_t bytes) { (void)memory, (void)bytes; }

void nnc_yield(void) { SwitchToThread(); }

void nnc_sleep_until(bool (*ready)(size_t), size_t argument) {
    AcquireSRWLockExclusive(&lock);
    while (!ready(argument)) SleepConditionVariableSRW(&woken, &lock, INFINITE, 0);
    ReleaseSRWLockExclusive(&lock);
}

void nnc_wake_all(void) {
    AcquireSRWLockExclusive(&lock);
    ReleaseSRWLockExclusive(&lock);
    WakeAllConditionVariable(&woken);
}

#else
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t woken = PTHREAD_COND_INITIALIZER;
static void (*forget_threads)(void);

double nnc_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

size_t nnc_usable_cores(void) {
    long cores = sysconf(_SC_NPROCESSORS_ONLN);
#if defined(__linux__)
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) cores = CPU_COUNT(&allowed);
    long quota = (long)nnc_cgroup_cores("");
    if (quota > 0 && quota < cores) cores = quota;
#endif
    return cores > 1 ? (size_t)cores : 1;
}

static void *enter_thread(void *argument) {
    thread_body((size_t)(uintptr_t)argument);
    return NULL;
}

bool nnc_start_thread(void (*run)(size_t), size_t argument) {
    if (!thread_body) thread_body = run;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    bool started = pthread_create(&thread, NULL, enter_thread, (void *)(uintptr_t)argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started) pthread_detach(thread);
    return started;
}

/* A thread that the child lacks may have held the lock. */
static void after_fork(void) {
    pthread_mutex_init(&lock, NULL);
    pthread_cond_init(&woken, NULL);
    forget_threads();
}

bool nnc_on_fork(void (*forget)(void)) {
    if (forget_threads) return true;
    forget_threads = forget;
    if (pthread_atfork(NULL, NULL, after_fork) != 0) forget_threads = NULL;
    return forget_threads != NULL;
}

void nnc_prefer_huge_pages(void *memory, size_t bytes) {
    const size_t page = 2 << 20, before = (0 - (uintptr_t)memory) % page;
    if (bytes < 2 * page) return;
#if defined(MADV_HUGEPAGE)
    madvise((char *)memory + before, (bytes - before) / page * page, MADV_HUGEPAGE);
#else
    (void)before;
#endif
}

void nnc_yield(void) { sched_yield(); }

void nnc_sleep_until(bool (*ready)(size_t), size_t argument) {
    pthread_mutex_lock(&lock);
    while (!ready(argument)) pthread_cond_wait(&woken, &lock);
    pthread_mutex_unlock(&lock);
}

void nnc_wake_all(void) {
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
    pthread_cond_broadcast(&woken);
}
#endif
