/* A container's CPU quota, from Linux's control groups. */
#include "system.h"

#include <stdio.h>
#include <string.h>

enum { PATH_ROOM = 4096 };

/* Reads up to two integers, and returns how many. The word "max" is none. */
static int read_numbers(const char *folder, const char *name, long long numbers[2]) {
    char path[PATH_ROOM + 32];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "r");
    if (!file) return 0;
    int count = fscanf(file, "%lld %lld", &numbers[0], &numbers[1]);
    fclose(file);
    return count;
}

/* Rounds down: a thread for a fraction of a core would get all of them throttled. */
static size_t cores_in(const char *folder) {
    long long quota[2], period[2];
    if (read_numbers(folder, "cpu.max", quota) == 2)
        period[0] = quota[1];
    else if (read_numbers(folder, "cpu.cfs_quota_us", quota) != 1 ||
             read_numbers(folder, "cpu.cfs_period_us", period) != 1)
        return 0;
    if (quota[0] <= 0 || period[0] <= 0) return 0;
    return quota[0] < period[0] ? 1 : (size_t)(quota[0] / period[0]);
}

static size_t tighter(size_t a, size_t b) { return a && (!b || a < b) ? a : b; }

/* Any ancestor's quota binds too. In a container the group's own path is often not mounted, and its
 * files are at the top, which this also reaches. */
static size_t cores_along(const char *root, const char *hierarchy, const char *group) {
    char folder[PATH_ROOM];
    int top = snprintf(folder, sizeof folder, "%s/sys/fs/cgroup%s", root, hierarchy);
    if (top < 0 || (size_t)top + strlen(group) >= sizeof folder) return 0;
    strcpy(folder + top, group);
    size_t cores = cores_in(folder);
    for (char *slash; (slash = strrchr(folder + top, '/'));) {
        *slash = '\0';
        cores = tighter(cores, cores_in(folder));
    }
    return cores;
}

size_t nnc_cgroup_cores(const char *root) {
    char line[PATH_ROOM];
    snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *file = fopen(line, "r");
    if (!file) return 0;
    size_t cores = 0;
    /* Each line is "number:controllers:path". Version 2 names no controllers. */
    while (fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = '\0';
        char *controllers = strchr(line, ':'),
             *group = controllers ? strchr(controllers + 1, ':') : NULL;
        if (!group) continue;
        bool unified = group == controllers + 1;
        char *path = group + 1;
        *controllers = *group = ',';
        char *cpu = strstr(controllers, ",cpu,");
        if (unified || (cpu && cpu < group))
            cores = tighter(cores, cores_along(root, unified ? "" : "/cpu", path));
    }
    fclose(file);
    return cores;
}
