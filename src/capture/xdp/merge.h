/*
 * Failures come by the ring buffer, and answers by NFLOG, with no common clock. NFLOG is read
 * first, so that no answer comes after the failures that it excuses. But a port that answers after
 * a scan's first failure must not seem to have been in use before it, or the block leaves it open.
 *
 * So for a SYN from a source that has just failed, the program puts a marker into the ring. What
 * NFLOG has told of that connection then moves to the marker's place.
 */
#pragma once

#include "capture/intake.h"

/* @syn starts at the IP header. What has been judged already stays where it was. */
void merge_at_marker(struct intake *intake, struct cursor syn);
