// Reads and edits the environment in place. It calls no getenv, which bash replaces with its own.
#pragma once

namespace allocswap::shim {

const char* find_variable(const char* name);
// The text after "WORD=" in the launcher's settings, an empty one for a bare word, or null.
// It ends at a comma or at the end of the string.
const char* find_setting(const char* word);
// Puts back the environment as it was before the launcher changed it.
void restore_environment();

}  // namespace allocswap::shim
