/* Each thread has a queue: a run of task numbers, the same from one step to the next, so that its
 * data stays in its cache. A thread whose queue is empty takes from the others'. The caller waits
 * for tasks and never for threads, so a worker that is asleep, or has no core, holds nothing up. */
#include "pool.h"

#include <stdatomic.h>

#include "float_mode.h"
#include "allocate.h"
#include "system.h"

#if defined(NNC_X86)
#include <immintrin.h>
#endif

/* Long enough to bridge the caller's work between two steps or two calls. */
#define AWAKE_SECONDS 300e-6

/* A queue is one word: its next task, its end, and how many threads may take from it. Whoever takes
 * a task from that word has therefore joined the present job, which cannot end before the task
 * does. */
enum { END_SHIFT = 24, THREADS_SHIFT = 48, FIELD = (1 << END_SHIFT) - 1 };

/* A cache line takes up to a quarter of a microsecond from one core to another, so all that a
 * worker needs in order to start is in one. Queues are two lines apart, since some processors fetch
 * lines in pairs. */
static struct {
    _Alignas(128) _Atomic uint64_t word;
    atomic_bool asleep;
    nnc_task task;
    void *context;
} queues[NNC_MAX_THREADS];

/* Only workers write these, unless a task fails. */
static struct {
    _Alignas(128) atomic_size_t finished; /* their tasks, ever */
    atomic_bool failed;
} results;

static _Alignas(128) atomic_size_t limit;
static atomic_bool busy;
static size_t workers, delegated; /* these belong to whoever set `busy` */

static bool is_empty(uint64_t word) { return (word & FIELD) == (word >> END_SHIFT & FIELD); }

static bool has_work(size_t thread) { return !is_empty(atomic_load(&queues[thread].word)); }

/* Spins for a few microseconds and then yields, in case the thread that we wait for needs our core.
 */
static bool wait_briefly(unsigned *waits) {
    if (++*waits % 64 == 0) {
        nnc_yield();
        return true;
    }
#if defined(NNC_X86)
    _mm_pause();
#elif defined(NNC_ARM) && defined(__GNUC__)
    __asm__ volatile("isb");
#endif
    return false;
}

/* Runs tasks from one queue until it is empty. Returns the job's number of threads. */
static size_t drain(size_t queue, size_t thread) {
    _Atomic uint64_t *shared = &queues[queue].word;
    uint64_t word = atomic_load_explicit(shared, memory_order_relaxed);
    while (!is_empty(word) && thread < word >> THREADS_SHIFT) {
        /* Thieves take from the far end, which the owner would reach last. */
        uint64_t rest = queue == thread ? word + 1 : word - (UINT64_C(1) << END_SHIFT);
        if (!atomic_compare_exchange_weak(shared, &word, rest)) continue;
        size_t index = (size_t)((queue == thread ? word : rest >> END_SHIFT) & FIELD);
        if (!queues[queue].task(queues[queue].context, index, thread))
            atomic_store(&results.failed, true);
        if (thread)
            atomic_fetch_add(&results.finished, 1);
        else
            delegated--;
        word = rest;
    }
    return (size_t)(word >> THREADS_SHIFT);
}

static void take_part(size_t thread) {
    size_t threads = drain(thread, thread);
    for (size_t i = 1; i < threads; i++) drain((thread + i) % threads, thread);
}

static bool was_called(size_t thread) { return !atomic_load(&queues[thread].asleep); }

static void work(size_t thread) {
    nnc_enter_float_mode();
    for (;;) {
        double bedtime = 0;
        for (unsigned waits = 0; !has_work(thread);) {
            if (!wait_briefly(&waits)) continue;
            if (bedtime == 0) bedtime = nnc_seconds() + AWAKE_SECONDS;
            if (nnc_seconds() < bedtime) continue;
            /* Either the caller sees this flag, or we see the tasks that it queued. */
            atomic_store(&queues[thread].asleep, true);
            if (!has_work(thread)) nnc_sleep_until(was_called, thread);
            atomic_store(&queues[thread].asleep, false);
            bedtime = 0;
        }
        take_part(thread);
    }
}

static void forget_workers(void) {
    workers = 0, delegated = atomic_load(&results.finished);
    atomic_store(&results.failed, false);
    for (size_t i = 0; i < NNC_MAX_THREADS; i++) atomic_store(&queues[i].word, 0);
    atomic_store(&busy, false);
}

size_t nnc_threads(void) {
    if (!atomic_load(&limit)) nnc_set_threads(nnc_usable_cores());
    return atomic_load(&limit);
}

void nnc_set_threads(size_t count) { atomic_store(&limit, nnc_clamp(count, 1, NNC_MAX_THREADS)); }

size_t nnc_pool_acquire(size_t wanted) {
    if (wanted > 1) wanted = nnc_min(wanted, nnc_threads());
    if (wanted <= 1 || atomic_exchange(&busy, true)) return 1;
    while (workers + 1 < wanted && nnc_on_fork(forget_workers) &&
           nnc_start_thread(work, workers + 1))
        workers++;
    size_t threads = nnc_min(wanted, workers + 1);
    if (threads == 1) atomic_store(&busy, false);
    return threads;
}

bool nnc_pool_in_demand(void) {
    static atomic_uint asked; /* in microseconds, which may wrap around */
    const unsigned now = (unsigned)(uint64_t)(nnc_seconds() * 1e6);
    return now - atomic_exchange_explicit(&asked, now, memory_order_relaxed) < AWAKE_SECONDS * 1e6;
}

void nnc_pool_release(size_t threads) {
    if (threads > 1) atomic_store(&busy, false);
}

bool nnc_pool_run(size_t threads, size_t count, nnc_task task, void *context) {
    threads = nnc_min(threads, count);
    if (threads <= 1) {
        bool succeeded = true;
        for (size_t i = 0; i < count; i++) succeeded &= task(context, i, 0);
        return succeeded;
    }
    delegated += count;
    bool sleepers = false;
    for (size_t i = threads; i-- > 0;) {
        uint64_t first = count * i / threads, end = count * (i + 1) / threads;
        queues[i].task = task, queues[i].context = context;
        atomic_store(&queues[i].word,
                     first | end << END_SHIFT | (uint64_t)threads << THREADS_SHIFT);
        if (atomic_load(&queues[i].asleep)) sleepers |= atomic_exchange(&queues[i].asleep, false);
    }
    if (sleepers) nnc_wake_all();
    take_part(0);
    for (unsigned waits = 0; atomic_load(&results.finished) != delegated;) wait_briefly(&waits);
    return !(atomic_load(&results.failed) && atomic_exchange(&results.failed, false));
}
