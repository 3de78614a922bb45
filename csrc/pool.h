/* The thread pool. It serves one caller at a time; any other does its work alone. */
#ifndef NNC_POOL_H
#define NNC_POOL_H

#include <stdbool.h>
#include <stddef.h>

enum { NNC_MAX_THREADS = 256 };

/* The most threads that one call uses, the caller's included. At first, the usable cores. */
size_t nnc_threads(void);
void nnc_set_threads(size_t count);

/* Returns how many threads the caller has until it releases them: at least 1, itself. */
size_t nnc_pool_acquire(size_t wanted);
void nnc_pool_release(size_t threads);

/* Whether this was last asked so recently that workers would still be awake. */
bool nnc_pool_in_demand(void);

typedef bool (*nnc_task)(void *context, size_t index, size_t thread);

/* Runs each of `count` tasks once, on threads numbered below `threads`, and says whether all of
 * them returned true. */
bool nnc_pool_run(size_t threads, size_t count, nnc_task task, void *context);

#endif
