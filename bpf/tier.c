/*
 * The two programs, of which the daemon loads one. Whatever they neither drop nor answer with a
 * cookie goes on unchanged, to nftables and the site's firewall.
 *
 * The one for XDP looks only at TCP that cannot belong to a flow, since that needs no conntrack:
 * from a blocked source it is dropped, and otherwise it may be a probe. In a flood it also sheds.
 *
 * The one for tc ingress is attached only in a flood. It drops the same, and judges nothing.
 */
#include <linux/if_packet.h>
#include <linux/pkt_cls.h>

#include "cookies.h"
#include "shed.h"

#define FTP_DATA_PORT 20

/* A SYN from port 20 may be active FTP, which only conntrack can tell. */
static __always_inline bool is_outside_any_flow(const struct segment *segment)
{
	switch (segment->flags) {
	case TCP_SYN:
	case 0:
	case TCP_FIN:
	case TCP_SYN | TCP_FIN:
	case TCP_SYN | TCP_RST:
		return segment->source_port != FTP_DATA_PORT;
	default:
		return false;
	}
}

/* NULL for broadcast, multicast, and frames that are bridged or only overheard. */
static __always_inline const struct xdp_interface *addressee(const struct xdp_md *frame,
                                                             const struct segment *segment)
{
	uint32_t index = frame->ingress_ifindex;
	const struct xdp_interface *interface = bpf_map_lookup_elem(&interfaces, &index);
	uint8_t difference = 0;

	if (!interface)
		return NULL;
	for (int i = 0; i < XDP_MAC_BYTES; i++)
		difference |= interface->mac[i] ^ segment->mac[i];
	return difference ? NULL : interface;
}

/* For a SYN that may be answered. capture/xdp/merge.h says what the marker is for. */
static __always_inline int pass_in_order(struct xdp_md *frame, struct program_cpu *cpu,
                                         const struct segment *segment, int64_t now_ns)
{
	if (segment->flags == TCP_SYN && !has_port(&settings.public_ports, segment->port) &&
	    budgets_have_seen(budgets_source(segment), now_ns) &&
	    spend(&cpu->markers, &settings.strangers, now_ns))
		probes_send(frame, cpu, segment, SEND_MARKER, now_ns);
	return XDP_PASS;
}

static __always_inline int judge(struct xdp_md *frame, struct program_cpu *cpu,
                                 const struct segment *segment, int64_t now_ns)
{
	/* Impossible flags count whatever the port. */
	struct bpf_sock *socket =
		segment->flags == TCP_SYN ? probes_find_socket(frame, segment) : NULL;

	if (socket) {
		bool listening = socket->state == BPF_TCP_LISTEN;

		bpf_sk_release(socket);
		int action = listening ? cookies_guard(frame, cpu, segment, now_ns) : XDP_PASS;

		return action == XDP_PASS ? pass_in_order(frame, cpu, segment, now_ns) : action;
	}
	if (has_port(&settings.ignore_ports, segment->port))
		return XDP_PASS;
	uint64_t source = budgets_source(segment);
	enum standing standing = budgets_recognise(cpu, &cpu->admissions, source, now_ns);

	if (standing == RETURNING ? admit_returning(cpu, segment, source, now_ns)
	                          : standing == ADMITTED && admit_stranger(cpu, now_ns)) {
		probes_send(frame, cpu, segment, standing == RETURNING ? SEND_NOW : SEND_SOON,
		            now_ns);
	} else if (standing != RETURNING) {
		if (segment->flags == TCP_SYN && shed_is_allowed(segment, now_ns)) {
			COUNT(cpu, shed);
			return XDP_DROP;
		}
		COUNT(cpu, rate_limited);
	}
	return XDP_PASS;
}

/* What may belong to a flow. Outside a flood, it costs two comparisons. */
static __always_inline int take_other(struct xdp_md *frame, const struct segment *segment)
{
	bool may_return_cookie = settings.cookies_until_ns && segment->flags == TCP_ACK;

	if (!may_return_cookie && !settings.shed_all_kinds)
		return XDP_PASS;
	int64_t now_ns = (int64_t)bpf_ktime_get_coarse_ns();
	const struct xdp_interface *interface = addressee(frame, segment);
	struct program_cpu *cpu = bpf_map_lookup_elem(&cpus, &(uint32_t){ 0 });

	if (!interface || !interface->judged || !cpu || !probes_are_ours(cpu, segment, now_ns))
		return XDP_PASS;
	if (may_return_cookie && cookies_count(segment, now_ns))
		return cookies_disguise_ack(frame, segment);
	return settings.shed_all_kinds && shed_unjudged(frame, cpu, segment, now_ns) ? XDP_DROP
	                                                                             : XDP_PASS;
}

/*
 * With jumbo frames, a driver attaches only a program that takes a frame in several buffers. The
 * headers are in the first, which segment_read() reads directly. All else goes through helpers.
 */
SEC("xdp.frags")
int scanward(struct xdp_md *frame)
{
	struct segment segment = { 0 };
	enum frame_kind kind = segment_read(frame->data, frame->data_end, &segment);

	if (kind == FRAME_OTHER)
		return XDP_PASS;
	if (kind == FRAME_UDP || (kind == FRAME_TCP && !is_outside_any_flow(&segment)))
		return take_other(frame, &segment);
	const struct xdp_interface *interface = addressee(frame, &segment);
	struct program_cpu *cpu = bpf_map_lookup_elem(&cpus, &(uint32_t){ 0 });

	if (!interface || !cpu)
		return XDP_PASS;
	/* The stack strips any number of priority tags, so a probe under them would pass unseen. */
	if (kind == FRAME_BURIED) {
		if (!interface->judged || segment.on_vlan)
			return XDP_PASS;
		COUNT(cpu, malformed);
		return XDP_DROP;
	}
	int64_t now_ns = (int64_t)bpf_ktime_get_coarse_ns();

	if (blocks_refuse(&segment, now_ns)) {
		/* Without its flags, it may yet belong to a connection. */
		if (segment.split)
			return XDP_PASS;
		COUNT(cpu, blocked_packets);
		return XDP_DROP;
	}
	if (!interface->judged)
		return XDP_PASS;
	if (has_port(&settings.published, segment.port) || !probes_are_ours(cpu, &segment, now_ns))
		return pass_in_order(frame, cpu, &segment, now_ns);
	return judge(frame, cpu, &segment, now_ns);
}

/* Headers that are not in the first buffer look like no TCP or UDP, and are left to nftables. */
SEC("tc")
int scanward_shed(struct __sk_buff *frame)
{
	struct segment segment = { 0 };
	enum frame_kind kind = segment_read(frame->data, frame->data_end, &segment);

	if ((kind != FRAME_TCP && kind != FRAME_UDP) || segment.split ||
	    frame->pkt_type != PACKET_HOST ||
	    (frame->vlan_present && frame->vlan_tci & VLAN_ID_MASK))
		return TC_ACT_UNSPEC;
	bool may_be_blocked = kind == FRAME_TCP && is_outside_any_flow(&segment);
	bool may_be_shed = segment.flags == TCP_SYN || settings.shed_all_kinds;

	/* A rule on ingress may yet turn a published port into one that a block leaves open. */
	if ((!may_be_blocked && !may_be_shed) || has_port(&settings.published, segment.port))
		return TC_ACT_UNSPEC;
	int64_t now_ns = (int64_t)bpf_ktime_get_coarse_ns();
	struct program_cpu *cpu = bpf_map_lookup_elem(&cpus, &(uint32_t){ 0 });

	/* A filter may outlive the daemon, and its copies of the blocks go stale. */
	if (!cpu || now_ns >= settings.shed_until_ns || !probes_are_ours(cpu, &segment, now_ns))
		return TC_ACT_UNSPEC;
	if (may_be_blocked && blocks_refuse(&segment, now_ns)) {
		COUNT(cpu, blocked_packets);
		return TC_ACT_SHOT;
	}
	return may_be_shed && shed_unjudged(frame, cpu, &segment, now_ns) ? TC_ACT_SHOT
	                                                                  : TC_ACT_UNSPEC;
}

char program_license[] SEC("license") = "GPL";
