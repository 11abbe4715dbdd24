#include <value.h>
int answer(void) { return VALUE + EXTRA; }
