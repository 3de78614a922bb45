/* The little that the library needs from the operating system. */
#ifndef NNC_SYSTEM_H
#define NNC_SYSTEM_H

#include <stdbool.h>
#include <stddef.h>

/* From a clock that never goes back. */
double nnc_seconds(void);

/* The cores that this process may run on, or fewer if its container's CPU quota is less. */
size_t nnc_usable_cores(void);

/* The whole cores that the control groups allow, from the files under `root`; 0 for no limit. */
size_t nnc_cgroup_cores(const char *root);

/* Starts a thread that never ends and takes no signals. */
bool nnc_start_thread(void (*run)(size_t), size_t argument);

/* Arranges for a forked child, which has none of our threads, to call `forget`. */
bool nnc_on_fork(void (*forget)(void));

/* A hint for memory that has yet to be written. A large layer spans more small pages than a
 * processor can keep track of. */
void nnc_prefer_huge_pages(void *memory, size_t bytes);

void nnc_yield(void);

/* Sleeps until `ready(argument)`. Whoever makes that true must then call nnc_wake_all. */
void nnc_sleep_until(bool (*ready)(size_t), size_t argument);
void nnc_wake_all(void);

#endif
