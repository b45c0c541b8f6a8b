#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

PRINTF_LIKE(3, 0)
static void compose(struct error *error, const char *cause, const char *format, va_list args)
{
	vsnprintf(error->text, sizeof(error->text), format, args);
	size_t used = strlen(error->text);
	if (cause && snprintf(error->text + used, sizeof(error->text) - used, ": %s", cause) < 0)
		error->text[used] = '\0';
	for (char *c = error->text; *c; c++)
		memset(c, '?', text_control_bytes(c));
}

int error_set(struct error *error, int code, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	compose(error, NULL, format, args);
	va_end(args);
	return code;
}

int error_system(struct error *error, int code, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	compose(error, strerror(-code), format, args);
	va_end(args);
	return code;
}

int error_at(struct error *error, int code, const char *format, ...)
{
	struct error cause = *error;
	va_list args;

	va_start(args, format);
	compose(error, cause.text, format, args);
	va_end(args);
	return code;
}
