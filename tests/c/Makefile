# Builds of the C library for its tests. Run from the project's root: make -f tests/c/Makefile TARGET
# Each build has a folder in build/c, and links another's objects where its own would add nothing.
OUT := build/c
FLAGS := -std=c11 -ffp-contract=off -Wall -Wextra -Werror -Icsrc/include -Icsrc -MMD
SOURCES := $(shell find csrc -name '*.c')
KERNELS := $(filter csrc/kernels/%,$(SOURCES))
WIDE := $(filter csrc/kernels/targets/avx%,$(SOURCES))
READER := $(filter-out %/crc32.c,$(filter csrc/file/% csrc/table/% csrc/layout.c,$(SOURCES)))
TESTS := $(filter-out %/driver.c %/fuzz.c,$(wildcard tests/c/*.c))
WRAPS := $(addprefix --wrap=,malloc calloc pthread_create pthread_atfork)

# Forced inlining and unrolling multiply the time that instrumented kernels take to compile.
CHECKED := clang -Og -gline-tables-only -pthread -Dalways_inline=unused -Dfull=disable
SANITIZED := $(CHECKED) -fsanitize=address,undefined -fno-sanitize-recover=all \
	-include tests/c/guards.h

scalar := gcc -O2 -pthread -DNNC_SCALAR
neon := aarch64-linux-gnu-gcc -O2 -pthread -static
windows := x86_64-w64-mingw32-gcc -O2
sanitized := $(SANITIZED)
races := $(CHECKED) -fsanitize=thread
coverage := $(CHECKED) -fprofile-instr-generate -fcoverage-mapping
fuzz := $(SANITIZED) -O2 -fsanitize=fuzzer-no-link -fno-sanitize-coverage=trace-cmp,stack-depth

objects = $(patsubst %.c,$(OUT)/$1/%.o,$2)

define build
$(OUT)/$1/%.o: %.c
	@mkdir -p $$(@D)
	$($1) $(FLAGS) -c $$< -o $$@
$(OUT)/$1/driver.exe: $(call objects,$1,$(SOURCES) tests/c/driver.c)
	$($1) $$^ -lm -o $$@
endef
$(foreach name,scalar neon windows sanitized races coverage fuzz,$(eval $(call build,$(name))))

$(OUT)/sanitized/tests.exe: $(call objects,sanitized,$(SOURCES) $(TESTS))
$(OUT)/coverage/tests.exe: $(call objects,coverage,$(SOURCES) $(TESTS))
$(OUT)/races/tests.exe: $(call objects,races,$(filter-out $(WIDE),$(SOURCES)) $(TESTS)) \
	$(call objects,scalar,$(WIDE))
$(OUT)/sanitized/tests.exe $(OUT)/coverage/tests.exe $(OUT)/races/tests.exe:
	ld -r $(WRAPS) $^ -o $@.o # apart, or a sanitizer's own calls would be wrapped too
	$($(notdir $(@D))) $@.o -lm -o $@

# Only the reader steers the fuzzer. The checksum is on every path, and its own tests are elsewhere.
$(OUT)/fuzz/fuzz: $(call objects,fuzz,$(READER)) $(call objects,scalar,csrc/file/crc32.c) \
	$(call objects,sanitized,$(filter-out $(READER) %/crc32.c,$(SOURCES))) \
	$(call objects,sanitized,tests/c/fuzz.c tests/c/files.c)
	$(SANITIZED) -fsanitize=fuzzer $^ -lm -o $@

$(OUT)/xnor: $(call objects,scalar,$(SOURCES) examples/xnor.c)
	$(scalar) $^ -lm -o $@

-include $(shell find $(OUT) -name '*.d' 2>/dev/null)
