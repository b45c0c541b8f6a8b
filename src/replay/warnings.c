#include "replay/warnings.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/if_ether.h>
#include <pcap/pcap.h>
#include <stdio.h>

#include "engine/engine.h"
#include "events/format.h"

bool file_warnings_add_frame(struct file_warnings *warnings, const struct capture_frame *frame,
                             enum link_payload payload, struct error *warning)
{
	warnings->frames++;
	warnings->has_time |= frame->time_ns != 0;
	warnings->of[payload]++;
	if (payload == LINK_UNKNOWN)
		warnings->unknown_linktype = frame->linktype;
	if (payload == LINK_OTHER) {
		bool ethernet = frame->linktype == DLT_EN10MB && frame->size_bytes >= ETH_HLEN;

		warnings->other_linktype = frame->linktype;
		warnings->other_ethertype = ethernet ? load_be16(frame->bytes + 2 * ETH_ALEN) : 0;
	}

	/* Within the wait for an answer, the order changes no verdict. A log gets sorted. */
	if (frame->logged)
		return false;
	if (warnings->latest_ns - frame->time_ns <= ANSWER_WAIT_NS) {
		warnings->latest_ns = MAX(warnings->latest_ns, frame->time_ns);
		return false;
	}
	bool is_first = !warnings->is_out_of_order;

	if (is_first)
		error_set(
			warning, 0,
			"%s: packet %" PRIu64
			" (%s) is out of time order, after one of %s, so the results may be wrong; sort the packets with reordercap, or join files with mergecap and no -a",
			warnings->name, warnings->frames, time_text(frame->time_ns).text,
			time_text(warnings->latest_ns).text);
	warnings->is_out_of_order = true;
	warnings->latest_ns = frame->time_ns;
	return is_first;
}

static const char *linktype_name(uint32_t linktype)
{
	const char *name = pcap_datalink_val_to_description((int)linktype);

	return name ? name : "no name known";
}

static void explain_no_ip(const struct file_warnings *warnings, struct error *error)
{
	char ethertype[32] = "";

	if (warnings->other_ethertype)
		snprintf(ethertype, sizeof(ethertype), ", EtherType 0x%04x",
		         warnings->other_ethertype);
	error_set(
		error, 0,
		"%s: no packet holds IP that can be read (link type %s%s), so nothing was judged; capture plain IP, or cut off the outer headers with editcap -C",
		warnings->name, linktype_name(warnings->other_linktype), ethertype);
}

int file_warnings_end(const struct file_warnings *warnings, struct error *error)
{
	const uint64_t *of = warnings->of;

	if (of[LINK_UNKNOWN]) {
		error_set(
			error, 0,
			"%s: link type %" PRIu32 " (%s) is not supported (%" PRIu64
			" packets); capture on an IP interface, or cut off the link's header with editcap -C BYTES -T rawip",
			warnings->name, warnings->unknown_linktype,
			linktype_name(warnings->unknown_linktype), of[LINK_UNKNOWN]);
		return of[LINK_UNKNOWN] == warnings->frames ? -ENOTSUP : 1;
	}
	if (warnings->is_log && warnings->has_time && !warnings->malformed)
		return 0;
	if (warnings->is_log && warnings->has_time)
		error_set(error, 0,
		          "%s: line %" PRIu64 " is cut short or damaged; %" PRIu64 " of %" PRIu64
		          " packets were not judged for that reason",
		          warnings->name, warnings->first_malformed_line, warnings->malformed,
		          warnings->frames);
	else if (warnings->is_log && warnings->frames)
		error_set(
			error, 0,
			"%s: no line has a time that can be read, so all packets were judged as if they came at once; 'journalctl -k -o short-iso' and plain 'dmesg' write such times",
			warnings->name);
	else if (warnings->is_log)
		error_set(
			error, 0,
			"%s: no line shows a packet that a firewall refused, or a connection that Zeek saw",
			warnings->name);
	else if (of[LINK_ENCRYPTED])
		error_set(
			error, 0,
			"%s: %" PRIu64
			" 802.11 frames are encrypted, and were not judged; decrypt them with airdecap-ng",
			warnings->name, of[LINK_ENCRYPTED]);
	else if (warnings->frames && of[LINK_OTHER] == warnings->frames)
		explain_no_ip(warnings, error);
	else if (warnings->malformed > of[LINK_IP] / 2)
		error_set(
			error, 0,
			"%s: most IP packets are cut short or damaged, and were not judged; capture with a snap length of 128 or more",
			warnings->name);
	else
		return 0;
	return 1;
}
