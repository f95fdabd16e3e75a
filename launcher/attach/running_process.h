// A process that we did not start: its files, its memory, and where its libc has things.
#pragma once

#include "launcher/attach/refusal.h"
#include "launcher/system/loaded_files.h"
#include "support/file.h"

namespace allocswap {

// Everything here throws a Refusal.
class RunningProcess {
 public:
  explicit RunningProcess(pid_t pid);

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] const std::vector<LoadedFile>& files() const { return files_; }
  [[nodiscard]] uint64_t libc_function(std::string_view name) const;
  [[nodiscard]] bool is_in_libc(uint64_t address) const;
  [[nodiscard]] bool is_in_libc_function(uint64_t address, std::string_view name) const;
  [[nodiscard]] uint64_t sigreturn_code() const { return sigreturn_code_; }
  // The distance from a thread's pointer to one of libc's thread-local variables.
  [[nodiscard]] int64_t thread_variable(std::string_view name) const;
  // The size of libc's record of a thread.
  [[nodiscard]] uint32_t thread_record_size() const;
  [[nodiscard]] Descriptor copy_descriptor(int number) const;
  // Some thread is loading or unloading a library, or going through their list.
  [[nodiscard]] bool is_loader_busy() const;

  [[nodiscard]] std::string read(uint64_t address, size_t size) const;
  template <typename T>
  [[nodiscard]] T read(uint64_t address) const {
    return ElfView::read<T>(read(address, sizeof(T)), 0);
  }
  void write(uint64_t address, std::string_view bytes) const;
  template <typename T>
  void write_value(uint64_t address, const T& value) const {
    write(address, {reinterpret_cast<const char*>(&value), sizeof value});
  }

 private:
  [[nodiscard]] std::pair<ElfFile, uint64_t> open_system_file(bool (LoadedFile::*is_wanted)() const) const;

  pid_t pid_;
  Descriptor memory_;
  std::vector<LoadedFile> files_;
  std::pair<ElfFile, uint64_t> libc_, loader_;  // With the address of each.
  uint64_t sigreturn_code_ = 0, errno_slot_ = 0;
};

// For a call of ptrace, or one that needs the same right, which has just failed.
[[noreturn]] void refuse_for_errno(pid_t pid);

}  // namespace allocswap
