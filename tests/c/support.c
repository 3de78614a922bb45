#include "support.h"

#include <errno.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "allocate.h"
#include "random.h"

char situation[256];

void fail(const char *file, int line, const char *condition) {
    fprintf(stderr, "%s:%d: failed: %s\n%s\n", file, line, condition, situation);
    abort();
}

void __asan_on_error(void) { fprintf(stderr, "%s\n", situation); }

static uint64_t key, draws;

void seed(uint64_t value) { key = nnc_draw(0, value), draws = 0; }
size_t below(size_t limit) { return nnc_draw(key, draws++) % limit; }
double uniform(void) { return (double)(nnc_draw(key, draws++) >> 11) * 0x1p-52 - 1; }

atomic_long allocations_left = -1, threads_left = -1, fork_handlers_left = -1;
unsigned char garbage = 0xFF;

static bool fails(atomic_long *left) { return atomic_fetch_sub(left, 1) == 0; }

/* Memory that is aligned already leaves nnc_allocate no slack at its end to hide an overrun in. */
static void *filled(size_t bytes, int byte) {
    void *memory;
    if (fails(&allocations_left) || posix_memalign(&memory, NNC_ALIGNMENT, bytes)) return NULL;
    return memset(memory, byte, bytes);
}

/* The linker sends the library's calls here. */
void *__wrap_malloc(size_t bytes) { return filled(bytes, garbage); }
void *__wrap_calloc(size_t count, size_t size) { return filled(count * size, 0); }

int __real_pthread_create(pthread_t *, const pthread_attr_t *, void *(*)(void *), void *);
int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *argument) {
    return fails(&threads_left) ? EAGAIN : __real_pthread_create(thread, attributes, run, argument);
}

int __real_pthread_atfork(void (*)(void), void (*)(void), void (*)(void));
int __wrap_pthread_atfork(void (*before)(void), void (*parent)(void), void (*child)(void)) {
    return fails(&fork_handlers_left) ? ENOMEM : __real_pthread_atfork(before, parent, child);
}

void in_a_child(void (*test)(long), long argument) {
    fflush(NULL);
    const pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        alarm(60); /* a hang fails too */
        test(argument);
        _exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}
