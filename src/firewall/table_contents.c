#include "firewall/table_contents.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "blocks/elements.h"
#include "firewall/nftables.h"

#define MAX_NAMED_MISSING 6
#define RULES_KIND "the rules of chain"

typedef void part_writer(FILE *out, const char *kind, const char *name, uint64_t handle);

struct listing {
	const char *kind;
	uint16_t type, name_attribute, handle_attribute;
	FILE *out;
	part_writer *write;
};

static int take_part(const struct nlmsghdr *message, void *context)
{
	const struct listing *listing = context;
	uint64_t handle = 0;

	netlink_value(nftables_field(message, listing->handle_attribute), &handle, sizeof(handle));
	/* Other objects, such as quotas, do nothing without a rule. */
	if (listing->type == NFT_MSG_GETOBJ &&
	    netlink_be32(nftables_field(message, NFTA_OBJ_TYPE)) != NFT_OBJECT_COUNTER)
		return MNL_CB_OK;
	if (nftables_is_ours(message))
		listing->write(listing->out, listing->kind,
		               netlink_string(nftables_field(message, listing->name_attribute)),
		               be64toh(handle));
	return MNL_CB_OK;
}

/* Calls @write for each set, chain, counter and rule that the table has now. */
static int list_once(struct mnl_socket *socket, FILE *out, part_writer *write)
{
	struct listing listings[] = {
		{ "set", NFT_MSG_GETSET, NFTA_SET_NAME, NFTA_SET_HANDLE, out, write },
		{ "chain", NFT_MSG_GETCHAIN, NFTA_CHAIN_NAME, NFTA_CHAIN_HANDLE, out, write },
		{ "counter", NFT_MSG_GETOBJ, NFTA_OBJ_NAME, NFTA_OBJ_HANDLE, out, write },
		{ RULES_KIND, NFT_MSG_GETRULE, NFTA_RULE_CHAIN, NFTA_RULE_HANDLE, out, write },
	};
	struct netlink_request buffer;
	bool interrupted = false;
	int status = 0;

	/* Without the table, some kernels refuse and others list nothing. */
	for (size_t i = 0; i < ARRAY_SIZE(listings) && !status; i++) {
		status = netlink_ask(socket, nftables_begin_dump(&buffer, listings[i].type),
		                     take_part, &listings[i]);
		interrupted |= status == -EINTR;
		status = status == -ENOENT || status == -EINTR ? 0 : status;
	}
	return !status && interrupted ? -EINTR : status;
}

/*
 * A change to any table can make a dump skip or repeat parts of ours. Our own new blocks count as
 * changes and may never cease, so two interrupted listings that agree will do.
 */
static int list(struct mnl_socket *socket, const char *opening, part_writer *write, char **text)
{
	char *last = NULL;
	int status = -EINTR;

	for (int attempt = 0; attempt < NETLINK_DUMP_ATTEMPTS && status == -EINTR; attempt++) {
		char *written = NULL;
		size_t size_bytes;
		FILE *out = open_memstream(&written, &size_bytes);

		if (out)
			fputs(opening, out);
		status = out ? list_once(socket, out, write) : -ENOMEM;
		if (out && (fclose(out) || !written))
			status = -ENOMEM;
		if (status == -EINTR && last && !strcmp(last, written))
			status = 0;
		free(last);
		last = written;
	}
	if (status)
		free(last);
	else
		*text = last;
	return status;
}

/*
 * The base chains that drop blocked sources are only flushed. Were they made anew, a packet could
 * pass the new one before the transaction took effect, and the old one after.
 */
static bool is_kept(const char *kind, const char *name, enum set last_kept)
{
	for (enum set set = 0; set <= last_kept && !strcmp(kind, "set"); set++)
		if (!strcmp(name, set_name(set)))
			return true;
	return !strcmp(kind, "chain") &&
	       (!strcmp(name, "prerouting") || !strcmp(name, "input") || !strcmp(name, "forward"));
}

static void write_deletion(FILE *out, const char *kind, const char *name, uint64_t handle)
{
	/* Anonymous sets and chains go with their rules. */
	if (!strcmp(kind, RULES_KIND) || !strncmp(name, "__", 2))
		return;
	/* Another program's name might not parse. */
	if (name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")])
		fprintf(out, "delete %s inet " TABLE_NAME " handle %" PRIu64 "\n", kind, handle);
	else
		fprintf(out, "delete %s inet " TABLE_NAME " %s\n", kind, name);
}

static void write_for_update(FILE *out, const char *kind, const char *name, uint64_t handle)
{
	/* Whoever has passed the cloak need not wait again. */
	if (!strcmp(kind, "set") && !strncmp(name, "cloak_", strlen("cloak_")))
		return;
	if (strcmp(kind, "counter") != 0 && !is_kept(kind, name, SET_LAST_LASTING))
		write_deletion(out, kind, name, handle);
}

static void write_for_repair(FILE *out, const char *kind, const char *name, uint64_t handle)
{
	if (!is_kept(kind, name, SET_spared6))
		write_deletion(out, kind, name, handle);
}

int table_contents_write_removal(struct mnl_socket *socket, bool repair, char **commands)
{
	return list(socket, "table inet " TABLE_NAME "\nflush table inet " TABLE_NAME "\n",
	            repair ? write_for_repair : write_for_update, commands);
}

static void write_declaration(FILE *out, const char *kind, const char *name, uint64_t handle)
{
	(void)handle;
	fprintf(out, "\t%s %s {", kind, name);
}

struct missing {
	const char *present;
	size_t count;
	char names[256];
};

/* @wanted is as write_declaration() has it. */
static bool look_for(struct missing *missing, const char *wanted)
{
	size_t used = strlen(missing->names);

	if (strstr(missing->present, wanted))
		return true;
	if (missing->count++ < MAX_NAMED_MISSING)
		snprintf(missing->names + used, sizeof(missing->names) - used, "%s%.*s",
		         used ? ", " : "", (int)strlen(wanted) - 3, wanted + 1);
	return false;
}

/* In the ruleset's text, a line with one tab declares a part, and one with two is a rule. */
static void look_for_parts(struct missing *missing, char *ruleset)
{
	char rules[128] = "", *rest;

	for (char *line = strtok_r(ruleset, "\n", &rest); line;
	     line = strtok_r(NULL, "\n", &rest)) {
		size_t tabs = strspn(line, "\t");
		char *brace = strchr(line, '{');

		if (line[tabs] == '#')
			continue;
		if (tabs == 2 && *rules)
			look_for(missing, rules);
		*rules = '\0';
		if (tabs != 1 || !brace)
			continue;
		brace[1] = '\0';
		if (look_for(missing, line) && !strncmp(line, "\tchain ", strlen("\tchain ")))
			snprintf(rules, sizeof(rules), "\t" RULES_KIND "%s", strchr(line, ' '));
	}
}

static int take_flags(const struct nlmsghdr *message, void *flags)
{
	if (nftables_is_ours(message))
		*(uint32_t *)flags = netlink_be32(nftables_field(message, NFTA_TABLE_FLAGS));
	return MNL_CB_OK;
}

static bool is_dormant(struct mnl_socket *socket)
{
	struct netlink_request buffer;
	uint32_t flags = 0;

	netlink_ask(socket, nftables_begin_dump(&buffer, NFT_MSG_GETTABLE), take_flags, &flags);
	return flags & NFT_TABLE_F_DORMANT;
}

static int check_complete(struct mnl_socket *socket, const struct ruleset_plan *plan,
                          struct error *error)
{
	char *present = NULL, *wanted = ruleset_text("", plan);
	int status = wanted ? list(socket, "", write_declaration, &present) : -ENOMEM;
	struct missing missing = { present };

	if (!status)
		look_for_parts(&missing, wanted);
	free(present);
	free(wanted);
	if (status)
		return error_system(error, status, "cannot check the ruleset");
	if (!missing.count)
		return 0;
	return error_set(error, -ENOENT,
	                 "missing from table inet " TABLE_NAME
	                 ": %s%s; print the rules again with 'scanward ruleset', and load them",
	                 missing.names, missing.count > MAX_NAMED_MISSING ? " and more" : "");
}

struct feeding {
	const struct ruleset_plan *plan;
	int unread;   /* a group that no worker reads, or -1 */
	unsigned fed; /* a bit for each worker */
};

static int take_sender(const struct nlmsghdr *rule, void *context)
{
	const struct nlattr *expressions = nftables_field(rule, NFTA_RULE_EXPRESSIONS), *expression;
	struct feeding *feeding = context;
	uint16_t group;

	if (!expressions || !nftables_is_ours(rule) ||
	    strcmp(netlink_string(nftables_field(rule, NFTA_RULE_CHAIN)), "send_now") != 0)
		return MNL_CB_OK;
	mnl_attr_for_each_nested(expression, expressions) {
		const struct nlattr *data = netlink_nested(expression, NFTA_EXPR_DATA);

		if (strcmp(netlink_string(netlink_nested(expression, NFTA_EXPR_NAME)), "log") !=
		            0 ||
		    !netlink_value(netlink_nested(data, NFTA_LOG_GROUP), &group, sizeof(group)))
			continue;
		uint32_t worker = be16toh(group) - feeding->plan->config->capture.group;

		if (worker < feeding->plan->workers)
			feeding->fed |= 1U << worker;
		else
			feeding->unread = be16toh(group);
	}
	return MNL_CB_OK;
}

static int check_groups(struct mnl_socket *socket, const struct ruleset_plan *plan,
                        unsigned *shares, struct error *error)
{
	struct feeding feeding = { plan, -1 };
	struct netlink_request buffer;

	*shares = plan->parts & RULES_PREFILTER ? 1 : plan->workers;
	if (!(plan->parts & RULES_PREFILTER))
		return 0;
	netlink_dump(socket, nftables_begin_dump(&buffer, NFT_MSG_GETRULE), take_sender, &feeding);
	for (unsigned count = 1; count <= plan->workers; count *= 2)
		if (feeding.fed == (1U << count) - 1)
			*shares = count;
	if (feeding.unread < 0)
		return 0;
	return error_set(error, -ENOENT,
	                 "table inet " TABLE_NAME
	                 " sends probes to NFLOG group %d, which no worker reads; "
	                 "'scanward ruleset' prints rules that suit group and workers",
	                 feeding.unread);
}

int table_contents_verify(struct mnl_socket *socket, const struct ruleset_plan *plan,
                          unsigned *shares, struct error *error)
{
	int groups = check_groups(socket, plan, shares, error);

	if (is_dormant(socket))
		return error_set(error, -ENOENT,
		                 "table inet " TABLE_NAME
		                 " is dormant: nothing is seen or blocked");
	int status = check_complete(socket, plan, error);

	return status ? status : groups;
}
