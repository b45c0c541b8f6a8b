AM_DEFAULT_SOURCE_EXT = .c
LDADD = $(PROJECT_LIBS) $(CMOCKA_LIBS)
EXTRA_DIST += tests/unit/fake_kernel.h tests/unit/rig.h tests/unit/unit.h

if HAVE_CMOCKA
unit_tests = \
	tests/unit/addr_test \
	tests/unit/address_list_test \
	tests/unit/allocation_test \
	tests/unit/budget_test \
	tests/unit/capture_file_test \
	tests/unit/cloak_test \
	tests/unit/config_test \
	tests/unit/engine_model_test \
	tests/unit/engine_test \
	tests/unit/holds_test \
	tests/unit/honest_test \
	tests/unit/wire_test \
	tests/unit/blocks_test \
	tests/unit/known_test \
	tests/unit/link_test \
	tests/unit/logs_test \
	tests/unit/parse_test \
	tests/unit/prefixes_test \
	tests/unit/events_test \
	tests/unit/fleet_test \
	tests/unit/relay_test \
	tests/unit/ruleset_test \
	tests/unit/shed_test \
	tests/unit/state_test \
	tests/unit/suspects_test \
	tests/unit/cookie_check_test

tests_unit_allocation_test_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc \
	-Wl,--wrap=reallocarray,--wrap=aligned_alloc,--wrap=strdup

check_PROGRAMS += $(unit_tests)
TESTS += $(unit_tests)
endif
