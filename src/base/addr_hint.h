/* How to write an address or network that was written in another program's way. */
#pragma once

/* For @text that is no address or prefix. */
const char *addr_hint(const char *text);
