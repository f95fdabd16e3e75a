// hardened LIST COMMAND...: runs the command as systemd does a service with MemoryDenyWriteExecute and a
// SystemCallFilter. LIST is a file of the allowed calls, by name or number. Any other call kills.
#include <seccomp.h>
#include <sys/mman.h>

#include <cerrno>
#include <fstream>
#include <string>

#include "check.h"

int main(int argc, char** argv) {
  EXPECT(argc > 2);
  scmp_filter_ctx no_new_code = seccomp_init(SCMP_ACT_ALLOW), listed = seccomp_init(SCMP_ACT_KILL_PROCESS);
  for (const auto& [call, bits] : {std::pair{"mprotect", PROT_EXEC}, {"mmap", PROT_EXEC | PROT_WRITE}}) {
    const scmp_arg_cmp has_bits{2, SCMP_CMP_MASKED_EQ, static_cast<scmp_datum_t>(bits),
                                static_cast<scmp_datum_t>(bits)};
    EXPECT(seccomp_rule_add_array(no_new_code, SCMP_ACT_ERRNO(EPERM), seccomp_syscall_resolve_name(call), 1,
                                  &has_bits) == 0);
  }
  std::ifstream list(argv[1]);
  for (std::string name; list >> name;) {
    const int number = name[0] <= '9' ? std::stoi(name) : seccomp_syscall_resolve_name(name.c_str());
    if (number >= 0) seccomp_rule_add(listed, SCMP_ACT_ALLOW, number, 0);
  }
  list.close();
  EXPECT(seccomp_load(no_new_code) == 0 && seccomp_load(listed) == 0);
  execvp(argv[2], argv + 2);
  return 127;
}
