#include "daemon/open_sessions.h"

static bool is_blocked(void *context, struct addr client)
{
	const struct open_sessions *open = context;
	struct prefix source = prefix_of(client, ADDR_BITS);

	return prefix_set_cover(&open->blocked, source) && !prefix_set_cover(&open->spared, source);
}

static void take_session(void *context, const struct session *session)
{
	struct open_sessions *open = context;

	for (struct session *named = open->named; named < open->named + open->count; named++) {
		if (addr_equal(named->client, session->client)) {
			named->port = MIN(named->port, session->port);
			return;
		}
	}
	if (open->count < OPEN_SESSIONS_MAX_NAMED)
		open->named[open->count++] = *session;
	else
		open->has_more = true;
}

/* A failure costs only the remark. */
static void walk(void *context)
{
	struct open_sessions *open = context;
	struct session_visitor visitor = { is_blocked, take_session, open };
	struct addr clients[SESSIONS_MAX_NAMED];
	struct error ignored;

	prefix_set_seal(&open->blocked);
	for (size_t i = 0; i < MIN(open->blocked.count, SESSIONS_MAX_NAMED); i++)
		if (open->blocked.prefixes[i].length == ADDR_BITS)
			clients[visitor.named_count++] = open->blocked.prefixes[i].addr;
	if (visitor.named_count == open->blocked.count)
		visitor.named = clients;
	sessions_walk(&visitor, &ignored);
	prefix_set_free(&open->blocked);
	prefix_set_free(&open->spared);
}

void open_sessions_find(struct open_sessions *open, int wake_fd, const struct prefix_set *sources,
                        const struct spared *spared)
{
	*open = (struct open_sessions){ .job = { wake_fd } };
	if (!spared_list(spared, &open->spared))
		prefix_set_add_all(&open->blocked, sources->prefixes, sources->count);
	job_start(&open->job, walk, open);
}

void open_sessions_write(const struct open_sessions *open, FILE *out)
{
	for (size_t i = 0; i < open->count; i++)
		fprintf(out,
		        "%s has an open session on port %u; that goes on, but it cannot connect again\n",
		        addr_text(open->named[i].client).text, open->named[i].port);
	if (open->has_more)
		fputs("more of the blocked sources have open sessions\n", out);
}
