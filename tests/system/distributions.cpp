// What differs between distributions, kernels and containers, imitated where this machine is not one.
#include "launcher/backend/library.h"
#include "launcher/backend/packages.h"
#include "launcher/launch/target.h"
#include "launcher/system/control_group.h"
#include "launcher/system/huge_page_mode.h"
#include "processor/processor.h"
#include "support/file.h"
#include "support/output_file.h"
#include "tests/harness.h"

namespace allocswap::testing {
namespace {

void put(const std::string& path, const std::string& text) {
  make_directories(directory_of(path));
  OutputFile(path).write(text);
}

// A protected function is bound within its library, which is what -Bsymbolic-functions does to them all.
std::string copy_with_functions_bound_locally(const std::string& backend) {
  const std::string path = open_library(backend).path;
  const ElfFile file = *ElfFile::open(path);
  std::string bytes(file.bytes());
  const auto offset_of = [&](int tag) {
    return file.at_address(file.dynamic_value(tag)).data() - file.bytes().data();
  };
  for (ptrdiff_t at = offset_of(DT_SYMTAB); at < offset_of(DT_STRTAB); at += sizeof(Elf64_Sym)) {
    const auto symbol = ElfFile::read<Elf64_Sym>(bytes, at);
    if (symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC)
      bytes[at + offsetof(Elf64_Sym, st_other)] = STV_PROTECTED;
  }
  put(cat("./", base_name(path)), bytes);
  return cat("./", base_name(path));
}

}  // namespace

TEST_CASE("backends: --check passes on what is installed") {
  if (!can_trim("tcmalloc")) {
    // It depends on where the heap happens to start.
    const Outcome outcome = shell("allocswap backends --check tcmalloc");
    CHECK_HAS(outcome.out, outcome.code == 0 ? "Everything that is offered" : "+trim: only");
    run("allocswap backends --check glibc jemalloc mimalloc");
    return;
  }
  const std::string text = run("allocswap backends --check").out;
  for (const std::string& backend : kBackends)
    CHECK_HAS(text, cat(open_library(backend).title(), " yes, 100%"));
  CHECK_HAS(text, "Everything that is offered takes effect");
}

TEST_CASE("backends: --check names what has no effect, and exits with 1") {
  // This one has mimalloc's names, and never gives memory back.
  const Outcome outcome = shell("allocswap backends --check $P/libprefixed.so $P/libbump.so");
  CHECK(outcome.code == 1);
  CHECK_HAS(outcome.out, "mimalloc 3.4.1, +lean: only 0%");
  CHECK_HAS(outcome.out, "mimalloc 3.4.1, +trim: only 0%");
  CHECK_LACKS(outcome.out, "+keep: only");
  CHECK_HAS(outcome.out, "not offered not offered not offered");
  CHECK_HAS(shell("TCMALLOC_AGGRESSIVE_DECOMMIT=1 allocswap backends --check tcmalloc").out, "+keep: only");
  check_refusal("allocswap backends --check mimalloc+thp", {"name or path"});
  check_refusal("allocswap backends mimalloc", {"add --check"});
}

TEST_CASE("distributions: allocators that are linked as Ubuntu links them work") {
  for (const char* backend : {"tcmalloc", "jemalloc", "mimalloc"}) {
    const std::string path = copy_with_functions_bound_locally(backend);
    if (can_trim(path)) run("allocswap backends --check ", path);
    run("allocswap -b ", path, " sh -c 'own_new && hazards whole-family && own_malloc'");
  }
}

TEST_CASE(
    "distributions: an allocator is found in /usr/lib64, and a missing one gets that system's command") {
  if (shell("unshare --map-root-user --mount true").code != 0)
    skip("this user may not make a mount namespace");
  const std::string jemalloc = open_library("jemalloc").real_path;
  const std::string listing = run("mkdir lib64 && cp -L $LOADER lib64 && cp ", jemalloc,
                                  " lib64/libjemalloc.so.2 && echo ID=fedora >release && ",
                                  "unshare --map-root-user --mount sh -ec 'mount --bind /dev/null ", jemalloc,
                                  "; mount --bind /dev/null ", open_library("mimalloc").real_path,
                                  "; mount --bind lib64 /usr/lib64; mount --bind release /etc/os-release; "
                                  "allocswap backends; allocswap -b jemalloc probe owner'")
                                  .out;
  CHECK_HAS(listing, "/usr/lib64/libjemalloc.so.2");
  CHECK_HAS(listing, "missing sudo dnf install mimalloc");
  CHECK(listing.ends_with("\njemalloc\n"));
}

TEST_CASE("distributions: a jemalloc that was built without huge pages gets them from our helper") {
  put("./libjemalloc.so.2",
      replace_all(*read_file(open_library("jemalloc").path), "transparent_hugepage", "transparent_nothing_"));
  CHECK_HAS(run("allocswap -b ./libjemalloc.so.2+thp printenv LD_PRELOAD").out, "thp-mmap");
  run("allocswap backends --check ./libjemalloc.so.2");
}

TEST_CASE("distributions: each gets its own way to install an allocator") {
  for (const auto& [release, hint] : std::initializer_list<std::pair<const char*, const char*>>{
           {"ID=debian\nVERSION_ID=\"12\"", "sudo apt install libtcmalloc-minimal4"},
           {"ID=debian", "sudo apt install libtcmalloc-minimal4t64"},
           {"ID=ubuntu\nID_LIKE=debian\nVERSION_ID=\"22.04\"", "sudo apt install libtcmalloc-minimal4"},
           {"ID=ubuntu\nID_LIKE=debian\nVERSION_ID=\"24.04\"", "sudo apt install libtcmalloc-minimal4t64"},
           {"ID=\"rocky\"\nID_LIKE=\"rhel centos fedora\"", "sudo dnf install gperftools-libs"},
           {"ID='manjaro'\nID_LIKE='arch'", "sudo pacman -S gperftools"},
           {"ID=gentoo", "install the package that has libtcmalloc_minimal.so.4"}}) {
    put("etc/os-release", release);
    CHECK(install_hint(tcmalloc_backend(), ".") == hint);
  }
}

TEST_CASE("distributions: every build of an allocator is known by its file name") {
  const std::string program = *read_file(BUILD_DIR "/tests/programs/links_jemalloc");
  for (const auto& [name, backend] : {std::pair{"libtcmalloc_and_", "tcmalloc"},
                                      {"libmimalloc-secu", "mimalloc"},
                                      {"libtbbmalloc.so.", ""}}) {
    const std::string relinked = replace_all(program, "libjemalloc.so.2", name);
    Target target;
    inspect_binary(ElfFile(relinked), target);
    CHECK(target.linked_allocator == backend);
  }
}

TEST_CASE("distributions: an odd alignment gets the answer of this system's glibc") {
  for (const std::string& backend : kBackends)
    CHECK(run("allocswap --stats -b ", backend, " probe odd-alignment").out ==
          run("probe odd-alignment").out);
}

TEST_CASE("kernels: the mode of the largest pages, and free page reporting") {
  const std::string folder = "sys/kernel/mm/transparent_hugepage/";
  CHECK(kernel_huge_page_mode(".") == "unavailable");
  const std::string own_mode = cat(folder, "hugepages-", processor::huge_page_size() / 1024, "kB/enabled");
  put(folder + "enabled", "[always] madvise never\n");
  put(own_mode, "always [inherit] madvise never\n");
  CHECK(kernel_huge_page_mode(".") == "always");
  put(own_mode, "always inherit madvise [never]\n");
  CHECK(kernel_huge_page_mode(".") == "never");
  CHECK_FALSE(kernel_returns_free_huge_pages("."));
  for (const int order : {-1, 9, 11}) {
    put("sys/module/page_reporting/parameters/page_reporting_order", cat(order, "\n"));
    CHECK(kernel_returns_free_huge_pages(".") == (order == 9));
  }
}

TEST_CASE("containers: the limits of either version of control groups are read") {
  put("proc/self/cgroup", "0::/outer/inner\n");
  CHECK(std::isinf(memory_left_in_control_groups(".")));
  put("sys/fs/cgroup/outer/inner/memory.max", "max\n");
  put("sys/fs/cgroup/outer/inner/cpu.max", "max 100000\n");
  CHECK(std::isinf(cpu_quota(".")));
  put("sys/fs/cgroup/outer/memory.max", "9000\n");
  put("sys/fs/cgroup/outer/memory.high", "5000\n");
  put("sys/fs/cgroup/outer/memory.stat", "anon 1000\nfile 3000\nshmem 200\n");
  put("sys/fs/cgroup/outer/cpu.max", "50000 100000\n");
  CHECK(memory_left_in_control_groups(".") == 3800);
  CHECK(cpu_quota(".") == 0.5);
  // Docker names the host's path, and mounts only the container's own group.
  put("proc/self/cgroup", "4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc\n");
  put("sys/fs/cgroup/memory/memory.limit_in_bytes", "7000\n");
  put("sys/fs/cgroup/memory/memory.stat", "rss 1\nshmem 1\ntotal_rss 500\ntotal_shmem 100\n");
  put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "150000\n");
  put("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  CHECK(memory_left_in_control_groups(".") == 6400);
  CHECK(cpu_quota(".") == 1.5);
}

TEST_CASE("containers: jemalloc keeps an arena for each processor under a narrowed affinity") {
  const Outcome outcome =
      run("taskset -c $(taskset -cp $$ | grep -oP '\\d+$') allocswap -b "
          "jemalloc+percpu_arena=percpu+stats_print=true true");
  CHECK_HAS(outcome.err, "opt.percpu_arena: \"percpu\"");
}

}  // namespace allocswap::testing
