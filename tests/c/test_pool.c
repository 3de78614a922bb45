/* The thread pool, and the calls that hold it. */
#include "support.h"

#include <pthread.h>
#include <unistd.h>

#include "cpu.h"
#include "pool.h"
#include "predict.h"
#include "system.h"
#include "train.h"

enum { THREADS = 4, MOST_TASKS = 40, ASLEEP_MICROSECONDS = 2000 };

/* Plain memory, so that the race checker sees a task or a thread number that is used twice. */
typedef struct {
    size_t threads, failing;
    int runs[MOST_TASKS], by_thread[THREADS];
} tally;

static bool count_run(void *context, size_t index, size_t thread) {
    tally *t = context;
    CHECK(thread < t->threads);
    t->runs[index]++, t->by_thread[thread]++;
    if (index % 7 == 3) nnc_yield();
    return index != t->failing;
}

/* Jobs of every size, with pauses after which the workers are asleep, or falling asleep. */
static void *run_jobs(void *count) {
    for (size_t job = 0; job < (size_t)count; job++) {
        const size_t tasks = job % MOST_TASKS;
        tally t = {.threads = nnc_pool_acquire(1 + job % THREADS), .failing = job % 101};
        CHECK(nnc_pool_run(t.threads, tasks, count_run, &t) == (t.failing >= tasks));
        nnc_pool_release(t.threads);
        for (size_t i = 0; i < MOST_TASKS; i++) CHECK(t.runs[i] == (i < tasks));
        if (job % 64 == 0) usleep((unsigned)(job * 13 % 700));
    }
    return NULL;
}

/* Returns only once every thread is in a task, so a worker that missed its call is a hang. */
static bool meet(void *missing, size_t index, size_t thread) {
    for (--*(atomic_size_t *)missing; *(atomic_size_t *)missing;) nnc_yield();
    return (void)index, (void)thread, true;
}

static void all_meet(size_t expected) {
    atomic_size_t missing = expected;
    CHECK(nnc_pool_acquire(THREADS) == expected &&
          nnc_pool_run(expected, expected, meet, &missing));
    nnc_pool_release(expected);
}

/* ---- Calls that are interrupted, entered again, or refused their memory ---- */

static bool stop_after_using_the_pool(void *asked) {
    volatile float least = 0x1p-126f;
    CHECK(least / 2 > 0); /* the caller's own float mode */
    run_jobs((void *)10);
    return ++*(int *)asked == 2;
}

static void calls_give_the_pool_back(void) {
    enum { WIDTH = 200 };
    const size_t sizes[] = {WIDTH, WIDTH, 1};
    const nnc_architecture a = {2, sizes, (nnc_activation[]){NNC_TANH, NNC_LINEAR}, NULL, 0};
    static const float zeros[WIDTH];
    nnc_layout *layout;
    nnc_learner learner;
    CHECK(nnc_layout_create(&a, NNC_FLOAT32, 0, &layout) == NNC_OK);
    CHECK(nnc_learner_open(&learner, layout) == NNC_OK);
    void *from = nnc_allocate(layout->parameter_bytes, true);
    void *to = nnc_allocate(layout->parameter_bytes, false);
    const nnc_predictor predictor = {.layout = layout, .members = 1, .parameters = &from};
    const nnc_source source = {.rows = nnc_rows_at(zeros, NNC_F32, WIDTH, 0)};
    const size_t endless = (size_t)1 << 40;
    const nnc_query query = {.predictor = &predictor, .source = source, .rows = endless};
    int asked;
    const nnc_interrupt interrupt = {stop_after_using_the_pool, &asked};
    double loss, rate = 0.1;
    nnc_run run = {.examples = {.source = source,
                                .targets = nnc_rows_at(zeros, NNC_F32, 1, 0),
                                .mean_weight = 1,
                                .count = endless},
                   .batch_size = endless,
                   .rates = &rate,
                   .steps = 1,
                   .interrupt = &interrupt};
    for (int call = 0; call < 6; call++) {
        const bool starved = call < 3;
        allocations_left = starved ? 0 : -1, asked = 0;
        const nnc_status status = call % 3 == 0 ? nnc_answer_in_parallel(&query, &interrupt)
                                  : call % 3 == 1
                                      ? nnc_train(&learner, &run, from, to)
                                      : nnc_evaluate(layout, from, &run.examples, &run.objective,
                                                     NULL, &interrupt, &loss, NULL);
        CHECK(status == (starved ? NNC_OUT_OF_MEMORY : NNC_INTERRUPTED));
        CHECK(learner.updates == 0 && run.cursor.step == 0);
        all_meet(THREADS);
    }
    nnc_learner_close(&learner);
    nnc_release(from), nnc_release(to), nnc_release(layout);
}

void test_pool(void) {
    CHECK(nnc_threads() == nnc_usable_cores());
    nnc_set_threads(SIZE_MAX), CHECK(nnc_threads() == NNC_MAX_THREADS);
    nnc_set_threads(0), CHECK(nnc_threads() == 1 && nnc_pool_acquire(THREADS) == 1);
    nnc_set_threads(THREADS);
    alarm(120);
    run_jobs((void *)3000);
    for (unsigned pause = 0; pause < ASLEEP_MICROSECONDS; pause += 50)
        usleep(pause), all_meet(THREADS);

    pthread_t callers[3];
    for (size_t i = 0; i < COUNT(callers); i++)
        CHECK(!pthread_create(&callers[i], NULL, run_jobs, (void *)1000));
    for (size_t i = 0; i < COUNT(callers); i++) CHECK(!pthread_join(callers[i], NULL));
    calls_give_the_pool_back();
    alarm(0);
}

/* ---- In children, whose pool starts empty ---- */

/* The call makes do with the threads that it has, and the next one tries again. */
static void a_thread_fails_to_start(long started) {
    nnc_set_threads(THREADS), threads_left = started;
    all_meet((size_t)started + 1), all_meet(THREADS);
}

/* Workers that a child could not forget would hang it, so none starts. */
static void the_fork_handler_is_refused(long unused) {
    nnc_set_threads(THREADS), fork_handlers_left = 0;
    (void)unused, all_meet(1), all_meet(THREADS);
}

static void the_pool_works(long jobs) { all_meet(THREADS), run_jobs((void *)jobs); }

static atomic_bool forked;

static void *keep_the_pool_busy(void *unused) {
    while (!forked) run_jobs((void *)100);
    return unused;
}

static void forks_at_any_moment(long count) {
    nnc_set_threads(THREADS), all_meet(THREADS);
    usleep(ASLEEP_MICROSECONDS), in_a_child(the_pool_works, 100);
    pthread_t caller;
    CHECK(!pthread_create(&caller, NULL, keep_the_pool_busy, NULL));
    usleep(50 * ASLEEP_MICROSECONDS); /* a thread that is starting holds the sanitizer's locks */
    for (long i = 0; i < count; i++) in_a_child(the_pool_works, 20);
    forked = true;
    CHECK(!pthread_join(caller, NULL));
    all_meet(THREADS);
}

void test_forks(void) {
    for (long started = 0; started < THREADS - 1; started++)
        in_a_child(a_thread_fails_to_start, started);
    in_a_child(the_fork_handler_is_refused, 0);
    in_a_child(forks_at_any_moment, 30);
}
