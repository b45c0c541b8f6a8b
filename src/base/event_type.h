/* The types of event, which the settings name too. events/event.h has their values. */
#pragma once

/* X(type, name, syslog priority, the member of struct event that it uses). Messages come last. */
#define EVENT_TYPES(X)                                 \
	X(READY, "ready", NOTICE, ready)               \
	X(SCAN, "scan", WARNING, scan)                 \
	X(SCAN_END, "scan_end", INFO, scan)            \
	X(SUSPECT, "suspect", INFO, scan)              \
	X(SUSPECTS, "suspects", INFO, suspects)        \
	X(EXPOSED, "exposed", WARNING, reach)          \
	X(REACHED, "reached", INFO, reach)             \
	X(CLOAKED, "cloaked", INFO, cloaked)           \
	X(BLOCK, "block", NOTICE, block)               \
	X(WOULD_BLOCK, "would_block", NOTICE, block)   \
	X(UNBLOCK, "unblock", INFO, release)           \
	X(SPARED, "spared", NOTICE, release)           \
	X(DEGRADED, "degraded", WARNING, loss)         \
	X(RECOVERED, "recovered", NOTICE, loss)        \
	X(SYNFLOOD, "synflood", WARNING, flood)        \
	X(SYNFLOOD_END, "synflood_end", NOTICE, flood) \
	X(RELOADED, "reloaded", INFO, count)           \
	X(SUPPRESSED, "suppressed", WARNING, count)    \
	X(REPAIRED, "repaired", WARNING, message)      \
	X(NOTICE, "notice", NOTICE, message)           \
	X(ERROR, "error", ERR, message)

#define AS_EVENT_TYPE(type, name, priority, member) EVENT_##type,
enum event_type {
	EVENT_TYPES(AS_EVENT_TYPE) EVENT_TYPE_COUNT
};

static inline const char *event_type_name(enum event_type type)
{
#define AS_EVENT_NAME(type, name, priority, member) name,
	static const char *const names[] = { EVENT_TYPES(AS_EVENT_NAME) };

	return names[type];
}
