#include "control/request.h"

#include <errno.h>

#include "base/text.h"
#include "config/config.h"

#define LINE_BYTES 4096
#define SEPARATORS " \t,\""

const char *request_name(enum request_type type)
{
#define AS_NAME(id, name) name,
	static const char *const names[] = { REQUESTS(AS_NAME) };

	return names[type];
}

/* A ";" within a word starts no comment: an address might follow it. */
static int parse_line(char *line, struct prefix_set *addresses, struct error *error)
{
	char *rest;

	line[strcspn(line, "#")] = '\0';
	for (char *word = strtok_r(line, SEPARATORS, &rest); word && *word != ';';
	     word = strtok_r(NULL, SEPARATORS, &rest)) {
		struct prefix prefix;
		int status = prefix_parse(word, &prefix, error);

		if (status)
			return status;
		if (addresses->count == REQUEST_MAX_ADDRESSES)
			return error_set(error, -E2BIG, "more than %d addresses",
			                 REQUEST_MAX_ADDRESSES);
		if (prefix_set_add(addresses, prefix))
			return error_system(error, -ENOMEM, "cannot keep the addresses");
	}
	return 0;
}

int request_parse_addresses(const char *text, size_t size_bytes, const char *name,
                            struct prefix_set *addresses, struct error *error)
{
	struct lines lines = lines_of(text, size_bytes);
	char line[LINE_BYTES];
	int status;

	while ((status = lines_next(&lines, line, sizeof(line)))) {
		if (status < 0)
			error_set(error, status,
			          "the line is longer than %d bytes, or is not UTF-8 text",
			          LINE_BYTES - 1);
		else
			status = parse_line(line, addresses, error);
		if (status)
			return error_at(error, status, "%s, line %zu", name, lines.number);
	}
	return 0;
}

int request_parse(const char *text, size_t size_bytes, struct request *request, struct error *error)
{
	struct lines lines = { text, size_bytes };
	char line[64] = "", *rest;

	*request = (struct request){ 0 };
	lines_next(&lines, line, sizeof(line));
	const char *name = strtok_r(line, " ", &rest), *argument = strtok_r(NULL, " ", &rest);

	while (name && request->type < REQUEST_COUNT &&
	       strcmp(name, request_name(request->type)) != 0)
		request->type++;
	if (!name || request->type == REQUEST_COUNT)
		return error_set(error, -EINVAL,
		                 "the daemon does not know this request; is it another version?");
	request->body = lines.at;
	request->body_bytes = lines.left;
	if (argument && config_parse_duration(argument, &request->seconds, error))
		return -EINVAL;
	if (request->type != REQUEST_WHY && request->type != REQUEST_BLOCK &&
	    request->type != REQUEST_UNBLOCK)
		return 0;
	return request_parse_addresses(lines.at, lines.left, "request", &request->addresses, error);
}
