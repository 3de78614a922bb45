/* CPU quotas, from made-up copies of the files that Linux keeps. */
#include "support.h"

#include <ftw.h>
#include <sys/stat.h>

#include "files.h"
#include "system.h"

#define GROUPS "proc/self/cgroup"
#define TOP "sys/fs/cgroup/"
#define V1_GROUPS "5:cpuset:/other\n4:cpu,cpuacct:/docker/a\n1:name=systemd:/x\n0::/\n"

static const struct {
    size_t cores;
    const char *files[4][2];
} cases[] = {
    {0, {{TOP "cpu.max", "100000 100000\n"}}},
    {0, {{GROUPS, "0::/\n"}, {TOP "cpu.max", "max 100000\n"}}},
    {2, {{GROUPS, "0::/\n"}, {TOP "cpu.max", "250000 100000\n"}}},
    {1, {{GROUPS, "0::/"}, {TOP "cpu.max", "5000 100000"}}},
    {0, {{GROUPS, "0::/\n"}, {TOP "cpu.max", "100000 0\n"}}},
    {0, {{GROUPS, "nonsense\n0:\n\n"}, {TOP "cpu.max", "100000 100000\n"}}},
    /* The tightest of the ancestors binds, and a path may hold colons and commas. */
    {3, {{GROUPS, "0::/a/b\n"}, {TOP "a/cpu.max", "30 10\n"}, {TOP "a/b/cpu.max", "80 10\n"}}},
    {4, {{GROUPS, "0::/a:b\n"}, {TOP "cpu.max", "90 10\n"}, {TOP "a:b/cpu.max", "40 10\n"}}},
    {0, {{GROUPS, "3:memory:/,cpu,\n"}, {TOP "cpu/cpu.max", "10 10\n"}}},
    /* Version 1, on a host, and in a container that sees only its own group. */
    {6,
     {{GROUPS, V1_GROUPS},
      {TOP "cpu/docker/a/cpu.cfs_quota_us", "600000\n"},
      {TOP "cpu/docker/a/cpu.cfs_period_us", "100000\n"}}},
    {2,
     {{GROUPS, V1_GROUPS},
      {TOP "cpu/cpu.cfs_quota_us", "100000\n"},
      {TOP "cpu/cpu.cfs_period_us", "50000\n"}}},
    {0,
     {{GROUPS, V1_GROUPS},
      {TOP "cpu/cpu.cfs_quota_us", "-1\n"},
      {TOP "cpu/cpu.cfs_period_us", "100000\n"}}},
    {0,
     {{GROUPS, V1_GROUPS},
      {TOP "cpu/other/cpu.cfs_quota_us", "1\n"},
      {TOP "cpu/other/cpu.cfs_period_us", "1\n"}}},
};

static void write_under(const char *root, const char *name, const char *text) {
    char path[256];
    snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/')
        *slash = '\0', mkdir(path, 0700);
    CHECK(write_file(path, text, strlen(text)));
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    return (void)status, (void)kind, (void)walk, remove(path);
}

void test_cgroups(void) {
    for (size_t i = 0; i < COUNT(cases); i++) {
        char root[] = "/tmp/nnc-test-XXXXXX";
        sprintf(situation, "control groups %zu", i);
        CHECK(mkdtemp(root));
        for (size_t k = 0; cases[i].files[k][0]; k++)
            write_under(root, cases[i].files[k][0], cases[i].files[k][1]);
        CHECK(nnc_cgroup_cores(root) == cases[i].cores);

        char endless[10000] = "0::/";
        memset(endless + 4, 'a', sizeof endless - 5);
        write_under(root, GROUPS, endless);
        CHECK(nnc_cgroup_cores(root) == 0);
        CHECK(nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
    }
}
