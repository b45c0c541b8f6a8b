#include "capture/bpf/program.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>

#include "base/sampling.h"
#include "sys/random.h"

/* The analyzer takes it that nothing from a system header frees, and so sees the skeleton leak. */
#ifdef __clang_analyzer__
/* NOLINTNEXTLINE(readability-redundant-declaration) */
void bpf_object__destroy_skeleton(struct bpf_object_skeleton *s);
#endif
#include "tier.skel.h"

static struct bpf_program *choose_xdp(struct tier *object)
{
	/* Since Linux 6.0. Without the helper, synproxy sends all cookies. */
	object->rodata->can_make_cookies =
		libbpf_probe_bpf_helper(BPF_PROG_TYPE_XDP, BPF_FUNC_tcp_raw_gen_syncookie_ipv4,
	                                NULL) > 0;
	return object->progs.scanward;
}

/* It judges nothing, and so needs no meters and no way to the daemon. */
static struct bpf_program *choose_tc(struct tier *object)
{
	struct bpf_map *unused[] = { object->maps.tried, object->maps.meters, object->maps.rings,
		                     object->maps.interfaces, object->maps.cookie_ports };

	for (size_t i = 0; i < ARRAY_SIZE(unused); i++)
		bpf_map__set_autocreate(unused[i], false);
	return object->progs.scanward_shed;
}

static int load(struct program *program, enum program_hook hook)
{
	struct bpf_prog_info info = { 0 };
	uint32_t size_bytes = sizeof(info);
	struct bpf_program *each;

	if (!(program->object = tier__open()))
		return -errno;
	struct bpf_program *chosen =
		hook == PROGRAM_XDP ? choose_xdp(program->object) : choose_tc(program->object);

	bpf_object__for_each_program(each, program->object->obj)
		bpf_program__set_autoload(each, each == chosen);
	/* Only a refusal makes libbpf warn, and then the verifier's words belong in a bug report.
	 */
	if (tier__load(program->object))
		return -errno;
	/* From here on it would repeat errors that are expected. */
	libbpf_set_print(NULL);
	program->fd = bpf_program__fd(chosen);
	if (bpf_obj_get_info_by_fd(program->fd, &info, &size_bytes))
		return -errno;
	program->id = info.id;
	return 0;
}

int program_open(struct program *program, enum program_hook hook, const struct config *config,
                 struct error *error)
{
	int status = load(program, hook);

	if (status)
		return error_system(
			error, status,
			"cannot load the BPF program (it needs Linux 5.19 and CONFIG_BPF_SYSCALL)");
	program->settings = &program->object->bss->settings;
	program->copies = (struct copies){ program_map_fd(program, "elements"),
		                           program_map_fd(program, "ranges"), program->settings };
	program->cpu_count = libbpf_num_possible_cpus();
	if (program->cpu_count < 0 ||
	    !(program->cpus = calloc(program->cpu_count, sizeof(*program->cpus))))
		return error_system(error, program->cpu_count < 0 ? program->cpu_count : -ENOMEM,
		                    "cannot count for each CPU");
	program->settings->own_version = 1;
	program_set_rates(program, config);
	return random_key(&program->settings->key, error);
}

void program_close(struct program *program)
{
	tier__destroy(program->object);
	free(program->cpus);
}

int program_map_fd(const struct program *program, const char *name)
{
	return bpf_object__find_map_fd_by_name(program->object->obj, name);
}

static struct program_rate rate_of(int64_t per_second, int64_t burst)
{
	return (struct program_rate){ SECOND_NS / per_second, burst };
}

void program_set_rates(struct program *program, const struct config *config)
{
	uint32_t total = config->capture.total_rate, lane = sampling_stranger_rate(total);
	struct program_settings *settings = program->settings;

	settings->source = rate_of(config->capture.source_rate, config->capture.source_rate);
	settings->total = rate_of(total, total);
	settings->strangers = rate_of(lane, lane);
	settings->admissions = rate_of(sampling_admission_rate(total), lane);
	/* Half, since one that returns here is still a stranger to the pre-filter. */
	settings->unshed = rate_of((lane + 1) / 2, (lane + 1) / 2);
}

void program_order_shedding(struct program *program, const struct shed_order *order)
{
	struct program_settings *settings = program->settings;

	if (order->published)
		settings->published = *order->published;
	settings->shed_all_kinds = order->published && order->until_ns && !order->syns_only;
	settings->shed_until_ns = order->published ? order->until_ns : 0;
}

void program_count(struct program *program, struct counters *totals)
{
	uint64_t failures = program->counted.of[COUNTER_read_failures];

	if (bpf_map_lookup_elem(bpf_map__fd(program->object->maps.cpus), &(uint32_t){ 0 },
	                        program->cpus)) {
		failures++;
	} else {
		program->counted = (struct counters){ 0 };
		for (int cpu = 0; cpu < program->cpu_count; cpu++)
			counters_add(&program->counted, &program->cpus[cpu].counters);
	}
	program->counted.of[COUNTER_read_failures] = failures;
	counters_add(totals, &program->counted);
}
