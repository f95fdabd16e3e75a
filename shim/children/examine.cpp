#include "shim/children/examine.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "processor/processor.h"
#include "shim/loader/settings.h"

namespace allocswap::shim {
namespace {

using enum ObstacleKinds::Kind;

constexpr std::string_view kUsualFolders = ALLOCSWAP_MULTIARCH_FOLDER ":/usr/lib64:/usr/lib:/usr/local/lib";
constexpr std::string_view kRuntime = "libstdc++.so.6";

bool starts_with_any(std::string_view text, std::string_view prefixes) {
  return any_item(prefixes, " ", [&](std::string_view prefix) { return text.starts_with(prefix); });
}

std::string_view last_part(std::string_view path) { return slice(path, path.rfind('/') + 1); }
std::string_view folder_of(std::string_view path) { return slice(path, 0, path.rfind('/')); }

bool is_sanitizer(std::string_view library) {
  return starts_with_any(last_part(library),
                         "libasan. libtsan. liblsan. libhwasan. libclang_rt.asan libclang_rt.tsan");
}

// A weak reference that only reads statistics does no harm.
std::string_view own_api_in(const ElfView& file, const KnownAllocator& allocator) {
  std::string_view found;
  file.any_import([&](std::string_view name, bool is_weak) {
    if (starts_with_any(name, allocator.api_prefixes) &&
        !(is_weak && starts_with_any(name, "mallctl Malloc _Z")))
      found = name;
    return !found.empty();
  });
  return found;
}

// In `folders`, $ORIGIN stands for `origin`.
bool find_library(std::string_view name, std::string_view folders, std::string_view origin,
                  ShortPath& found) {
  return any_item(folders, ":;", [&](std::string_view folder) {
    const size_t token = folder.starts_with("$ORIGIN") ? 7 : folder.starts_with("${ORIGIN}") ? 9 : 0;
    found.assign({token > 0 ? origin : "", slice(folder, token), "/", name});
    return ElfView(MappedFile(AT_FDCWD, found.c_str()).bytes()).is_native();
  });
}

bool library_uses_api(const ElfView& file, std::string_view real_path, const KnownAllocator& allocator,
                      Variables variables) {
  return file.any_string(DT_NEEDED, [&](std::string_view name) {
    ShortPath path;
    const auto look_in = [&](std::string_view folders) {
      return find_library(name, folders, folder_of(real_path), path);
    };
    return !name.starts_with(allocator.file_stem) &&
           (file.any_string(DT_RPATH, look_in) ||
            look_in(or_empty(find_variable("LD_LIBRARY_PATH", variables))) ||
            file.any_string(DT_RUNPATH, look_in) || look_in(kUsualFolders)) &&
           !own_api_in(ElfView(MappedFile(AT_FDCWD, path.c_str()).bytes()), allocator).empty();
  });
}

// The linker makes a symbol of each version that a library defines.
bool lacks_a_version(const ElfView& runtime, const ElfView& named_in) {
  return any_item(named_in.strings(), {"\0", 1}, [&](std::string_view name) {
    return (name.starts_with("GLIBCXX_") || name.starts_with("CXXABI_")) && !runtime.defines(name);
  });
}

// A process has one libstdc++: the first that is loaded. Where the program ships its own, either that one
// must do for the allocator, or the allocator's must do for the program and its plugins.
[[gnu::noinline]] bool runtimes_clash(const ElfView& file, std::string_view real_path,
                                      const char* allocator_path, Variables variables) {
  ShortPath path;
  const auto look_in = [&](std::string_view folders) {
    return find_library(kRuntime, folders, folder_of(real_path), path);
  };
  const bool is_cxx = file.needs(kRuntime);
  const bool comes_first = file.any_string(DT_RPATH, look_in) ||
                           look_in(or_empty(find_variable("LD_LIBRARY_PATH", variables))) ||
                           (is_cxx && file.any_string(DT_RUNPATH, look_in));
  if (!comes_first &&
      (is_cxx || !(file.any_string(DT_RUNPATH, look_in) || look_in("$ORIGIN/lib:$ORIGIN/../lib"))))
    return false;
  const MappedFile shipped(AT_FDCWD, path.c_str());
  const MappedFile allocator(AT_FDCWD, allocator_path);
  if (!ElfView(allocator.bytes()).needs(kRuntime)) return false;
  if (comes_first) return lacks_a_version(ElfView(shipped.bytes()), ElfView(allocator.bytes()));
  return (find_library(kRuntime, folder_of(allocator_path), "", path) || look_in(kUsualFolders)) &&
         lacks_a_version(ElfView(MappedFile(AT_FDCWD, path.c_str()).bytes()), ElfView(shipped.bytes()));
}

// With an auditor, the loader sizes the static TLS before it has seen the preloads.
bool auditor_leaves_no_room(const ElfView& file, const char* allocator_path, Variables variables) {
  constexpr uint64_t kSpareBytes = 1024;
  if (or_empty(find_variable("LD_AUDIT", variables)).empty() && file.dynamic_value(DT_AUDIT) == 0 &&
      file.dynamic_value(DT_DEPAUDIT) == 0)
    return false;
  if (or_empty(find_variable("GLIBC_TUNABLES", variables)).find("optional_static_tls") !=
      std::string_view::npos)
    return false;
  const MappedFile allocator(AT_FDCWD, allocator_path);
  const auto segments = ElfView(allocator.bytes()).segments();
  return std::any_of(segments.begin(), segments.end(), [](const Elf64_Phdr& segment) {
    return segment.p_type == PT_TLS && segment.p_memsz > kSpareBytes;
  });
}

// The symbol came with glibc 2.35, which is the oldest that we run on.
bool is_old_loader(const char* path) {
  const MappedFile loader(AT_FDCWD, path);
  return loader && !ElfView(loader.bytes()).defines("__rseq_offset");
}

// Whether all else that the loader brings into the process can live with us and with `allocator`.
ObstacleKind find_conflicts(const ElfView& file, std::string_view real_path, std::string_view allocator,
                            Variables variables) {
  if (file.interpreter().empty()) return kNone;
  const std::string_view preloads = or_empty(find_variable("LD_PRELOAD", variables));
  if (any_item(preloads, settings::kPreloadSeparators, is_sanitizer)) return kSanitizer;
  ShortPath path;
  path.assign({file.interpreter()});
  if (file.interpreter() != processor::kUsualLoader && is_old_loader(path.c_str())) return kOldLibc;
  if (allocator.empty()) return kNone;
  path.assign({allocator});
  if (auditor_leaves_no_room(file, path.c_str(), variables)) return kAuditor;
  const bool is_settled = preloads.find("libstdc++") != std::string_view::npos;
  if (!is_settled && runtimes_clash(file, real_path, path.c_str(), variables)) return kOwnRuntime;
  return kNone;
}

}  // namespace

void ShortPath::assign(std::initializer_list<std::string_view> parts) {
  size_t length = 0;
  for (const std::string_view part : parts) length += part.size();
  char* end = text_.data();
  for (const std::string_view part : parts) {
    if (length < text_.size()) end = std::copy(part.begin(), part.end(), end);
  }
  *end = '\0';
}

std::array<char, 32> path_of_descriptor(int number) {
  std::array<char, 32> path{"/proc/self/fd/"};
  char* const digits = path.data() + std::strlen(path.data());
  char* end = digits;
  for (auto rest = static_cast<unsigned>(number); rest > 0 || end == digits; rest /= 10)
    *end++ = static_cast<char>('0' + rest % 10);
  std::reverse(digits, end);
  return path;
}

Examination examine_binary(const ElfView& file, std::string_view real_path, Variables variables) {
  if (!file.is_elf()) return {};
  if (file.is_32_bit()) return {k32Bit};
  if (!file.is_native()) return {kForeign};
  const bool is_go = !file.note("Go", 4).empty();
  if (file.interpreter().empty() && !file.is_shared_library()) return {is_go ? kStaticGo : kStatic};
  if (file.interpreter().find("musl") != std::string_view::npos) return {kMusl};
  if (file.any_string(DT_NEEDED, is_sanitizer) || file.defines("__interceptor_malloc")) return {kSanitizer};
  // The one with no loader is musl's own.
  if (file.defines("malloc")) return {file.interpreter().empty() ? kMusl : kOwnMalloc};

  Examination found;
  for (const KnownAllocator& allocator : kKnownAllocators) {
    if (!found.symbol.empty() || !file.needs(allocator.file_stem)) continue;
    found.linked = &allocator;
    found.symbol = own_api_in(file, allocator);
  }
  if (is_go) found.obstacle = kGoWithC;
  if (!found.symbol.empty() ||
      (found.linked != nullptr && library_uses_api(file, real_path, *found.linked, variables)))
    found.obstacle = kOwnApi;
  return found;
}

// The loader ignores a preload only when exec really raises the privileges.
ObstacleKind examine_privileges(const char* path) {
  struct stat status {};
  if (stat(path, &status) != 0) return kNone;
  const bool setuid = (status.st_mode & S_ISUID) != 0 && status.st_uid != getuid();
  const bool setgid = (status.st_mode & S_ISGID) != 0 && status.st_gid != getgid();
  const bool capable = getuid() != 0 && getxattr(path, "security.capability", nullptr, 0) > 0;
  if (!setuid && !setgid && !capable) return kNone;
  if (struct statvfs mount{}; statvfs(path, &mount) == 0 && (mount.f_flag & ST_NOSUID) != 0) return kNone;
  if (!capable && prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1) return kNone;
  return setuid ? kSetuid : setgid ? kSetgid : kCapabilities;
}

ObstacleKind judge(const ElfView& file, std::string_view real_path, const Examination& found,
                   const Swap& swap) {
  const bool keeps_its_allocator =
      found.obstacle == kOwnApi && find_in_list(swap.words, settings::kUseLibc) == nullptr &&
      find_in_list(swap.words, settings::kPrefix) == nullptr &&
      (swap.allocator.empty() || last_part(swap.allocator).starts_with(found.linked->file_stem));
  const ObstacleKind own = keeps_its_allocator ? kNone : found.obstacle;
  if (ObstacleKinds::takes_no_preload(own)) return own;
  const ObstacleKind conflict = find_conflicts(file, real_path, swap.allocator, swap.variables);
  return conflict != kNone ? conflict : own;
}

std::pair<std::string_view, std::string_view> interpreter_line(std::string_view bytes) {
  if (!bytes.starts_with("#!")) return {};
  std::string_view line = slice(bytes, 2, 254);
  line = slice(line, 0, line.find('\n'));
  line = slice(line, line.find_first_not_of(" \t"));
  const size_t end = line.find_first_of(" \t");
  return {slice(line, 0, end), slice(line, end)};
}

const char* program_behind_loader(const ElfView& file, char* const* arguments) {
  if (!file.interpreter().empty() || !file.defines("_rtld_global") || arguments == nullptr ||
      *arguments == nullptr)
    return nullptr;
  for (++arguments; *arguments != nullptr; ++arguments) {
    const std::string_view word = *arguments;
    if (!word.starts_with("--")) return *arguments;
    if (word != "--inhibit-cache" && *++arguments == nullptr)
      break;  // The others have a value, or run nothing.
  }
  return nullptr;
}

bool matches_pattern(const char* pattern, const char* path) {
  return fnmatch(pattern, std::strchr(pattern, '/') != nullptr ? path : last_part(path).data(), 0) == 0;
}

}  // namespace allocswap::shim
