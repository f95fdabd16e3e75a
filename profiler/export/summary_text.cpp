#include "profiler/export/summary_text.h"

#include <algorithm>

#include "profiler/analysis/runtimes.h"
#include "support/escape.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

std::string title_of(const RunSummary& summary, const std::string& allocator) {
  const auto found = summary.allocator_titles.find(allocator);
  return printable(found != summary.allocator_titles.end() ? found->second : allocator);
}

Table function_table(const Counts& counts) {
  Table table({"function", "calls", "bytes"}, "lrr");
  for (size_t index = 0; index < counts.calls.size(); ++index) {
    if (counts.calls[index] == 0) continue;
    table.add({recording::kAllocatingNames[index], format_exact_count(counts.calls[index]),
               format_exact_count(counts.bytes[index])});
  }
  for (size_t index = 0; index < counts.free_calls.size(); ++index) {
    if (counts.free_calls[index] == 0) continue;
    table.add({index == recording::kReallocFree ? "realloc's free" : recording::kFreeingNames[index],
               format_exact_count(counts.free_calls[index])});
  }
  return table;
}

Table size_table(const Counts& counts, const Style& style) {
  Table table({"size", "calls", "share", ""}, "rrrl");
  for (size_t index = 0; index < counts.sizes.size(); ++index) {
    if (counts.sizes[index] == 0) continue;
    const double share = static_cast<double>(counts.sizes[index]) / static_cast<double>(counts.allocations());
    table.add({size_class_label(index), format_exact_count(counts.sizes[index]), format_percent(share),
               style.bar(share, 24)});
  }
  return table;
}

}  // namespace

std::string size_class_label(size_t index) {
  const bool is_last = index + 1 == recording::kSizeClasses;
  const std::string size = format_bytes(static_cast<double>(uint64_t{8} << (is_last ? index - 1 : index)));
  return cat(is_last ? "> " : "<= ", replace_all(replace_all(size, ".00", ""), ".0", ""));
}

std::string allocation_sentence(const Counts& counts, double seconds) {
  const auto calls = static_cast<double>(counts.allocations());
  if (calls == 0) return "no allocations";
  size_t median = 0;
  for (uint64_t below = counts.sizes[0];
       2 * below < counts.allocations() && median + 1 < counts.sizes.size();) {
    below += counts.sizes[++median];
  }
  return cat(plural(counts.allocations(), "allocation"),
             seconds > 0 ? cat(" (", format_count(calls / seconds), " a second)") : "", ", ",
             format_bytes(static_cast<double>(counts.allocated_bytes())), " in all, median ",
             size_class_label(median));
}

std::string summary_lines(const RunSummary& summary, const Style& style) {
  const ResourceUse& use = summary.use;
  const Counts counts = total_counts(summary.processes);
  Strings servers;
  for (const auto& [path, title] : summary.allocator_titles)
    servers.push_back(printable(cat(title, " (", path, ")")));
  std::string text = cat(style.bold(shorten(printable(summary.command), style.width)), "\n");
  const auto add = [&](std::string_view label, std::string_view value) {
    text += cat(style.dim(label), wrap(value, style.width - label.size(), "          "), "\n");
  };
  add("backend   ",
      cat(printable(summary.spec), servers.empty() ? "" : "; malloc served by ", join(servers, ", ")));
  add("run       ",
      summary.exit_code
          ? cat(format_duration(use.seconds), " (user ", format_duration(use.user_seconds), ", system ",
                format_duration(use.system_seconds), "), exit status ", *summary.exit_code)
          : cat(summary.is_partial    ? "partial: a checkpoint after "
                : summary.is_attached ? "attached for "
                                      : "still running after ",
                format_duration(use.seconds)));
  if (!summary.processes.empty()) {
    add("calls     ", cat(allocation_sentence(counts, use.seconds), "; ", plural(counts.frees(), "free")));
  }
  add("memory    ", cat("peak RSS ", format_bytes(use.peak_resident_bytes), ", huge pages ",
                        use.huge_page_share ? format_percent(*use.huge_page_share) : "not sampled",
                        summary.exit_code ? cat(", ", format_count(use.faults()), " page faults") : ""));
  if (const Binding& binding = summary.binding; binding.bound_calls > 0 || summary.traits.is_direct) {
    add("direct    ",
        cat(plural(binding.bound_calls, "call site"), " bound (", format_exact_count(binding.inlined_calls),
            " inlined), ", plural(binding.private_pages, "code page"), " made private"));
  }
  return text;
}

Table process_table(const RunSummary& summary, size_t rows) {
  struct Group {
    ProcessSummary sum;
    size_t members = 0;
  };
  std::map<std::string, Group> by_key;
  const bool merged = summary.processes.size() > rows;
  for (const ProcessSummary& process : summary.processes) {
    Group& group = by_key[merged ? process.program + process.allocator : cat(by_key.size())];
    if (group.members == 0) group.sum = process, group.sum.counts = {}, group.sum.peak = {};
    group.members += process.count;
    group.sum.counts += process.counts;
    group.sum.peak.value = std::max(group.sum.peak.value, process.own_peak().value);
  }
  std::vector<Group> groups;
  groups.reserve(by_key.size());
  for (const auto& [key, group] : by_key) groups.push_back(group);
  std::stable_sort(groups.begin(), groups.end(), [](const Group& left, const Group& right) {
    return left.sum.counts.allocations() > right.sum.counts.allocations();
  });
  const bool has_peaks = !groups.empty() && groups[0].sum.peak.value > 0;
  Table table({"processes covered", "pid", "allocations", "bytes", has_peaks ? "peak" : "", "allocator"},
              "lrrrrl");
  for (const auto& [sum, members] : std::span(groups).first(std::min(rows, groups.size()))) {
    table.add({shorten(printable(base_name(sum.program)), 30),
               members > 1 || sum.pid == 0 ? cat("x", members) : cat(sum.pid),
               format_exact_count(sum.counts.allocations()),
               format_bytes(static_cast<double>(sum.counts.allocated_bytes())),
               has_peaks ? format_bytes(sum.peak.value) : "", title_of(summary, sum.allocator)});
  }
  if (groups.size() > rows) table.add({cat("and ", groups.size() - rows, " more programs")});
  return table;
}

std::optional<std::string> advice_on_own_heap(const std::vector<ProcessSummary>& processes) {
  for (const ProcessSummary& process : processes) {
    const Runtime* runtime = runtime_in(process.program);
    if (runtime != nullptr && !runtime->advice_on_own_heap.empty())
      return std::string(runtime->advice_on_own_heap);
  }
  return std::nullopt;
}

Strings caveats(const RunSummary& summary) {
  Strings sentences = summary.notes;
  if (summary.is_attached) {
    sentences.insert(sentences.begin(),
                     "Only blocks that were allocated after attaching are seen. What the heap held before is "
                     "in RSS, but in no site.");
  }
  if (summary.is_partial) {
    sentences.insert(sentences.begin(),
                     "This profile is partial. It is the latest checkpoint of a run that was killed, or is "
                     "still going on.");
  }
  const Losses& lost = summary.losses;
  if (lost.processes + lost.threads + lost.samples > 0) {
    sentences.push_back(cat("The recording ", lost.sandboxed > 0 ? "" : "ran out of room, and ", "misses ",
                            plural(lost.processes, "process"), ", ", plural(lost.threads, "thread"), " and ",
                            plural(lost.samples, "sample"), "."));
  }
  if (lost.sandboxed > 0) {
    sentences.push_back(cat("In ", plural(lost.sandboxed, "process"),
                            ", the program's own seccomp filter forbade a call that the recorder needs, so "
                            "figures from then on may be missing."));
  }
  if (lost.damaged_records > 0)
    sentences.emplace_back("The program wrote over part of the recording, so the figures may be too low.");
  return sentences;
}

std::string stats_report(const RunSummary& summary, const Style& style) {
  const Counts counts = total_counts(summary.processes);
  std::string text = cat("\n", summary_lines(summary, style));
  for (const Table& table : {function_table(counts), size_table(counts, style), process_table(summary, 10)}) {
    if (!table.empty()) text += cat("\n", table.to_text(style));
  }
  text += "\n";
  for (const std::string& sentence : caveats(summary)) text += style.paragraph(printable(sentence));
  if (summary.processes.empty()) return text;
  return text +
         style.paragraph(
             "Next: 'allocswap compare' times each allocator, and 'allocswap profile' finds the call sites.");
}

}  // namespace allocswap
