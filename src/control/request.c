#include "control/request.h"

#include <errno.h>

#include "base/text.h"
#include "config/config.h"

const char *request_name(enum request_type type)
{
#define AS_NAME(id, name) name,
	static const char *const names[] = { REQUESTS(AS_NAME) };

	return names[type];
}

/* One a line. The command has already read the list as the user wrote it. */
static int parse_addresses(struct lines lines, struct prefix_set *addresses, struct error *error)
{
	struct addr_text line;
	struct prefix prefix;
	int status;

	while ((status = lines_next(&lines, line.text, sizeof(line.text)))) {
		if (status < 0)
			return error_set(error, status, "request, line %zu: too long, or not text",
			                 lines.number);
		if (prefix_parse(line.text, &prefix, error))
			return error_at(error, -EINVAL, "request, line %zu", lines.number);
		if (addresses->count == REQUEST_MAX_ADDRESSES)
			return error_set(error, -E2BIG, "more than %d addresses",
			                 REQUEST_MAX_ADDRESSES);
		if (prefix_set_add(addresses, prefix))
			return error_system(error, -ENOMEM, "cannot keep the addresses");
	}
	return 0;
}

int request_parse(const char *text, size_t size_bytes, struct request *request, struct error *error)
{
	struct lines lines = { text, size_bytes };
	char line[64] = "", *rest;

	*request = (struct request){ 0 };
	lines_next(&lines, line, sizeof(line));
	const char *name = strtok_r(line, " ", &rest);

	while (name && request->type < REQUEST_COUNT &&
	       strcmp(name, request_name(request->type)) != 0)
		request->type++;
	if (!name || request->type == REQUEST_COUNT)
		return error_set(error, -EINVAL,
		                 "the daemon does not know this request; is it another version?");
	request->body = lines.at;
	request->body_bytes = lines.left;
	for (const char *word; (word = strtok_r(NULL, " ", &rest));) {
		if (!strcmp(word, "json"))
			request->json = true;
		else if (config_parse_duration(word, &request->seconds, error))
			return -EINVAL;
	}
	const char *comment_end = request->type == REQUEST_BLOCK && lines.left
	                                  ? memchr(lines.at, '\0', lines.left)
	                                  : NULL;

	if (comment_end) {
		request->comment = lines.at;
		lines.left -= comment_end + 1 - lines.at;
		lines.at = comment_end + 1;
	}
	if (request->type != REQUEST_WHY && request->type != REQUEST_WHY_JSON &&
	    request->type != REQUEST_BLOCK && request->type != REQUEST_UNBLOCK)
		return 0;
	return parse_addresses(lines, &request->addresses, error);
}
