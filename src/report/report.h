/* A report as one JSON object, which doc/reports.md describes. page.h writes it for people. */
#pragma once

#include "base/ports.h"
#include "history/coverage.h"
#include "report/figures.h"
#include "report/owners.h"

/* What the rows came from, and so what they can tell. */
enum report_basis {
	BASIS_HISTORY,
	BASIS_RECORDING,    /* captures, or logs of connections: no blocks and no cloak */
	BASIS_FIREWALL_LOG, /* nor any answers */
	BASIS_FLEET,        /* likewise; each sighting stands for one probe */
};

struct report_scope {
	enum report_basis basis;
	char host[128];
	int64_t since_ms, until_ms;
	int64_t begins_ms, complete_since_ms; /* as in struct coverage */
	struct gaps gaps;                     /* also of the period before; the caller frees them */
	bool daemon_stopped;                  /* so the history may end early */
};

struct report_options {
	size_t top; /* rows in a list */
	const struct ports *public_ports;
	struct owners *owners; /* or NULL */
};

/* Finishes @figures. The caller gets a new reference in *@report. */
int report_make(struct figures *figures, const struct report_scope *scope,
                const struct report_options *options, json_t **report, struct error *error);
