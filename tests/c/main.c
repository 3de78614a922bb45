/* The C library's tests. The arguments are one of:
 *
 *   all                  everything, with the first few hundred random networks
 *   races                what runs threads, on the portable kernels
 *   shapes FIRST COUNT   those random networks
 *   seeds FOLDER         writes the fuzzer's first inputs */
#include "support.h"

#include "files.h"

int main(int argc, char **argv) {
    if (argc == 2 && !strcmp(argv[1], "all")) {
        test_forks(); /* first, as it needs a process that has no pool yet */
        test_interface();
        test_tables();
        test_failures();
        test_cgroups();
        test_trial();
        test_pool();
        test_shapes(0, 300, false);
    } else if (argc == 2 && !strcmp(argv[1], "races")) {
        test_pool();
        test_shapes(0, 40, true);
    } else if (argc == 4 && !strcmp(argv[1], "shapes")) {
        test_shapes(strtoul(argv[2], NULL, 10), strtoul(argv[3], NULL, 10), false);
    } else {
        CHECK(argc == 3 && !strcmp(argv[1], "seeds") && write_seeds(argv[2]));
    }
    return 0;
}
