#include "launcher/attach/running_process.h"

#include <fcntl.h>
#include <link.h>
#include <linux/capability.h>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <functional>

#include "launcher/attach/processor.h"
#include "launcher/system/memory_map.h"
#include "launcher/system/process_tree.h"
#include "processor/processor.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

Descriptor open_memory(pid_t pid) {
  Descriptor memory = open_file(cat("/proc/", pid, "/mem"), O_RDWR);
  if (!memory) refuse_for_errno(pid);
  return memory;
}

bool may_trace_anyone() {
  return (std::strtoull(status_field(getpid(), "CapEff").at(0).c_str(), nullptr, 16) >> CAP_SYS_PTRACE & 1) !=
         0;
}

}  // namespace

void refuse_for_errno(pid_t pid) {
  const int error = errno;
  if (error == ESRCH || error == ENOENT) throw Refusal{Refusal::kEnded};
  if (const long tracer = status_number(pid, "TracerPid"); tracer != 0 && tracer != getpid())
    throw Refusal{Refusal::kTraced, static_cast<int>(tracer)};
  const auto level = static_cast<int>(
      to_number(trimmed(read_file("/proc/sys/kernel/yama/ptrace_scope").value_or(""))).value_or(0));
  if (level < 3 && may_trace_anyone()) throw Refusal{Refusal::kForbidden, error};
  if (struct stat status{}; level < 3 && stat(cat("/proc/", pid, "/mem").c_str(), &status) == 0) {
    for (const char* ids : {"Uid", "Gid"}) {
      if (status_field(pid, ids) != status_field(getpid(), ids)) throw Refusal{Refusal::kOtherUser};
    }
    if (status.st_uid != geteuid()) throw Refusal{Refusal::kNotDumpable};
  }
  throw level > 0 ? Refusal{Refusal::kYama, level} : Refusal{Refusal::kForbidden, error};
}

RunningProcess::RunningProcess(pid_t pid)
    : pid_(pid),
      memory_(open_memory(pid)),
      files_(read_loaded_files(pid)),
      libc_(open_system_file(&LoadedFile::is_libc)),
      loader_(open_system_file(&LoadedFile::is_loader)) {
  const auto& [libc, start] = libc_;
  if (!libc.defines("_dl_find_object")) throw Refusal{Refusal::kOldGlibc};
  for (const Elf64_Phdr& segment : libc.segments()) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    if (const size_t at = libc.at_address(segment.p_vaddr).find(processor::kSignalReturn);
        at != std::string::npos)
      sigreturn_code_ = start + segment.p_vaddr + at;
  }
  for (const Mapping& mapping : sigreturn_code_ == 0 ? read_address_space(pid) : std::vector<Mapping>()) {
    if (mapping.name != "[vdso]") continue;
    if (const size_t at = read(mapping.start, mapping.end - mapping.start).find(processor::kSignalReturn);
        at != std::string::npos)
      sigreturn_code_ = mapping.start + at;
  }
  const uint64_t errno_function = libc_function("__errno_location");
  errno_slot_ = decode_errno_slot(libc.at_address(errno_function - start), errno_function).value_or(0);
  if (sigreturn_code_ == 0 || errno_slot_ == 0) throw Refusal{Refusal::kNoGlibc};
}

std::pair<ElfFile, uint64_t> RunningProcess::open_system_file(bool (LoadedFile::*is_wanted)() const) const {
  // A copy that dlmopen loaded lies lower.
  const auto loaded = std::find_if(files_.rbegin(), files_.rend(), std::mem_fn(is_wanted));
  if (loaded == files_.rend()) throw Refusal{files_.empty() ? Refusal::kEnded : Refusal::kNoGlibc};
  std::optional<ElfFile> file = loaded->open();
  // Its headers and its build id come first.
  if (!file || !file->bytes().starts_with(read(loaded->start, kKiB))) throw Refusal{Refusal::kLibcUnreadable};
  if (!file->is_native()) throw Refusal{Refusal::kNoGlibc};
  return {std::move(*file), loaded->start};
}

uint64_t RunningProcess::libc_function(std::string_view name) const {
  const std::optional<Elf64_Sym> symbol = libc_.first.find_symbol(name);
  if (!symbol || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC) throw Refusal{Refusal::kNoGlibc};
  return libc_.second + symbol->st_value;
}

int64_t RunningProcess::thread_variable(std::string_view name) const {
  const auto wanted = libc_.first.find_symbol(name), known = libc_.first.find_symbol("errno");
  if (!wanted || !known) throw Refusal{Refusal::kNoGlibc};
  return read<int64_t>(errno_slot_) + static_cast<int64_t>(wanted->st_value - known->st_value);
}

uint32_t RunningProcess::thread_record_size() const {
  const auto size = libc_.first.find_symbol("_thread_db_sizeof_pthread");
  if (!size) throw Refusal{Refusal::kNoGlibc};
  return read<uint32_t>(libc_.second + size->st_value);
}

bool RunningProcess::is_in_libc(uint64_t address) const {
  return !libc_.first.at_address(address - libc_.second).empty();
}

Descriptor RunningProcess::copy_descriptor(int number) const {
  const Descriptor handle(static_cast<int>(syscall(SYS_pidfd_open, pid_, 0)));
  return Descriptor(static_cast<int>(syscall(SYS_pidfd_getfd, handle.get(), number, 0)));
}

bool RunningProcess::is_in_libc_function(uint64_t address, std::string_view name) const {
  const std::optional<Elf64_Sym> symbol = libc_.first.find_symbol(name);
  return symbol && address - libc_.second - symbol->st_value < symbol->st_size;
}

// The locks move from release to release, but they are the only recursive mutexes in the loader's state.
bool RunningProcess::is_loader_busy() const {
  const auto& [loader, start] = loader_;
  const auto state = loader.find_symbol("_rtld_global"), debugging = loader.find_symbol("_r_debug");
  if (!state || !debugging) throw Refusal{Refusal::kNoGlibc};
  const std::string bytes = read(start + state->st_value, state->st_size);
  for (size_t at = 0; at < bytes.size(); at += alignof(pthread_mutex_t)) {
    const auto mutex = ElfView::read<pthread_mutex_t>(bytes, at).__data;
    if (mutex.__kind == PTHREAD_MUTEX_RECURSIVE && (mutex.__lock == 1 || mutex.__lock == 2) &&
        mutex.__count > 0 && mutex.__owner > 0 && mutex.__nusers == 1)
      return true;
  }
  return read<r_debug>(start + debugging->st_value).r_state != r_debug::RT_CONSISTENT;
}

std::string RunningProcess::read(uint64_t address, size_t size) const {
  std::string bytes(size, '\0');
  if (pread(memory_.get(), bytes.data(), size, static_cast<off_t>(address)) != static_cast<ssize_t>(size))
    throw Refusal{Refusal::kEnded};
  return bytes;
}

void RunningProcess::write(uint64_t address, std::string_view bytes) const {
  if (pwrite(memory_.get(), bytes.data(), bytes.size(), static_cast<off_t>(address)) != std::ssize(bytes))
    throw Refusal{Refusal::kEnded};
}

}  // namespace allocswap
