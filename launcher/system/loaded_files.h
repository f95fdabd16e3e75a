// The programs and libraries that a running process has loaded, in whatever mount namespace it is.
#pragma once

#include <sys/types.h>

#include "launcher/system/elf_file.h"

namespace allocswap {

struct LoadedFile {
  std::string path;  // As the process knew it.
  uint64_t start = 0, end = 0;
  bool is_program = false, is_deleted = false;
  // A path by which we can read it. Empty if there is none, as for a deleted library without privileges.
  std::string source = {};

  [[nodiscard]] bool holds(uint64_t address) const { return address >= start && address < end; }
  [[nodiscard]] bool is_libc() const;
  [[nodiscard]] bool is_loader() const { return base_name(path).starts_with("ld-linux"); }
  [[nodiscard]] std::optional<ElfFile> open() const { return ElfFile::open(source); }
};

// From the lowest address up. Empty if the process has ended or hides them.
std::vector<LoadedFile> read_loaded_files(pid_t pid);

}  // namespace allocswap
