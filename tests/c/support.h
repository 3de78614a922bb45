/* What the C tests share: checks, random numbers, and a system that fails on request. */
#ifndef NNC_SUPPORT_H
#define NNC_SUPPORT_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <math.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "nnc.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))
#define ONE_OF(...) ((size_t[]){__VA_ARGS__}[below(COUNT(((size_t[]){__VA_ARGS__})))])

_Noreturn void fail(const char *file, int line, const char *condition);

/* Printed with a failure. */
extern char situation[256];

void seed(uint64_t value);
size_t below(size_t limit);
double uniform(void); /* from -1 to 1 */

/* Each counts down the calls that succeed. One then fails, and it is negative ever after. */
extern atomic_long allocations_left, threads_left, fork_handlers_left;

/* The byte that fills memory from malloc. All ones make NaN, so that reading it shows. */
extern unsigned char garbage;

/* Runs a test in a child process, which starts with no pool. */
void in_a_child(void (*test)(long), long argument);

void test_interface(void);
void test_tables(void);
void test_failures(void);
void test_cgroups(void);
void test_trial(void);
void test_pool(void);
void test_forks(void);
void test_shapes(size_t first, size_t count, bool portable_only);

#endif
