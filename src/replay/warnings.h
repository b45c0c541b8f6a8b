/* Watches a capture's frames for what makes its verdicts untrustworthy, and words the warning. */
#pragma once

#include "packet/link.h"
#include "replay/file.h"

/* Of one file. Zero it, and set the first three fields. */
struct file_warnings {
	const char *name;
	int64_t latest_ns; /* carried over from the file before */
	bool is_log;
	uint64_t frames, malformed;
	uint64_t first_malformed_line;
	uint64_t of[LINK_PAYLOAD_COUNT];
	uint32_t unknown_linktype, other_linktype;
	uint16_t other_ethertype; /* 0 unless that link is Ethernet */
	bool is_out_of_order, has_time;
};

/* Returns true, with a @warning, for the first frame that is out of time order. */
bool file_warnings_add_frame(struct file_warnings *warnings, const struct capture_frame *frame,
                             enum link_payload payload, struct error *warning);

/* Returns 0, or 1 with a warning about frames that went unread; or -ENOTSUP for a whole file. */
int file_warnings_end(const struct file_warnings *warnings, struct error *error);
