#include "launcher/report/inspection.h"

#include <algorithm>

#include "launcher/system/huge_page_mode.h"
#include "profiler/export/census_text.h"
#include "profiler/export/summary_text.h"
#include "profiler/format/summary_json.h"
#include "support/escape.h"
#include "support/quantity.h"

namespace allocswap {
namespace {

struct Named {
  const char *key, *words;
};

// In the order of AllocatorInUse::Route.
constexpr std::array kRoutes{Named{"stock", "the system's own"},
                             Named{"swap", "set up by allocswap"},
                             Named{"preload", "preloaded"},
                             Named{"linked", "linked to the program"},
                             Named{"built-in", "built into the program"},
                             Named{"static", "a static program, which no preload reaches"}};
constexpr std::array<Named, Regions::kProfiler> kRegions{{{"main_heap_bytes", "main heap (brk)"},
                                                          {"thread_heap_bytes", "glibc's thread arenas"},
                                                          {"other_anonymous_bytes", "other anonymous memory"},
                                                          {"stack_bytes", "stacks"},
                                                          {"static_bytes", "static data"},
                                                          {"shared_bytes", "shared memory"},
                                                          {"file_bytes", "files"},
                                                          {"unknown_bytes", "hidden from you"}}};

const AllocatorInUse& main_allocator(const Inspection& inspection) {
  return inspection.largest().allocator.value();  // NOLINT(bugprone-unchecked-optional-access)
}

std::string title_of(const AllocatorInUse& allocator) {
  const bool is_own =
      allocator.route >= AllocatorInUse::kBuiltIn && allocator.description == &unknown_backend();
  return is_own ? "its own malloc" : allocator.title;
}

std::string huge_page_words(const Inspection& inspection) {
  const InspectedProcess& process = inspection.largest();
  const Regions& regions = inspection.regions;
  const std::string mode = cat("the kernel's mode is ", inspection.huge_page_mode);
  if (regions.huge > 0)
    return cat("in effect, for ", format_percent(regions.huge / regions.anonymous), " of anonymous memory; ",
               mode);
  if (process.has_huge_pages_off) return "none, as they are turned off for this process";
  if (!process.asks_for_huge_pages) return cat("none, and none asked for; ", mode);
  return cat("asked for, but not in effect: ", offers_huge_pages(inspection.huge_page_mode)
                                                   ? "the heap is small, or the kernel has had none free"
                                                   : mode);
}

Strings advice_on(const Inspection& inspection) {
  constexpr double kLeastWorthAdvice = 32.0 * kMiB;
  const AllocatorInUse& allocator = main_allocator(inspection);
  const Regions& regions = inspection.regions;
  const auto is_large = [&](Regions::Kind kind) {
    return regions.bytes[kind] > std::max(kLeastWorthAdvice, regions.resident() / 3);
  };
  Strings advice;
  for (const std::string& preload : allocator.idle_preloads) {
    advice.push_back(cat("The preload ", preload, " did not take effect",
                         allocator.route >= AllocatorInUse::kBuiltIn
                             ? ", as the program has its own malloc."
                             : ". Check that the process can see that file, and that it comes first."));
  }
  for (const std::string& preload : allocator.unreadable_preloads) {
    advice.push_back(cat("The preload ", preload,
                         " can no longer be read, and may be the true allocator. With sudo, we can tell."));
  }
  if (allocator.is_outdated)
    advice.push_back(cat(allocator.path, " has been replaced or removed since the process loaded it."));
  if (regions.bytes[Regions::kUnknown] > 0)
    advice.emplace_back("Some processes hide their memory from you; use sudo to see it.");
  const InspectedHeap heap = inspection.heap.value_or(InspectedHeap{});
  if (heap.returnable > std::max(kLeastWorthAdvice, regions.resident() / 10))
    advice.emplace_back(
        "Much is free, and malloc_trim would return it. Start the program with: allocswap --backend "
        "glibc+trim -- COMMAND");
  if (is_large(Regions::kThreadHeaps) && inspection.largest().regions.thread_heaps > 2 &&
      (!inspection.heap || heap.free > heap.live / 4)) {
    advice.emplace_back(
        "Much is in glibc's thread arenas, which keep what is freed in them. See whether a setting gives it "
        "back: allocswap compare --goal memory -b glibc+arena_max=2,glibc+trim,jemalloc+lean -- COMMAND");
  }
  if (is_large(Regions::kOtherAnonymous) && allocator.description->is_libc() &&
      heap.walked < regions.in_heaps() + regions.bytes[Regions::kOtherAnonymous] / 2) {
    ProcessSummary program;
    program.program = inspection.largest().program;
    advice.push_back(
        cat("Other anonymous memory is malloc's large blocks, and what the program maps itself. ",
            advice_on_own_heap({program}).value_or("A profile tells them apart.")));
  }
  if (is_large(Regions::kStacks))
    advice.emplace_back("Much is in stacks: look for threads that are never joined.");
  if (is_large(Regions::kShared))
    advice.emplace_back("Much is shared memory, which the program sizes itself. No allocator changes it.");
  if (is_large(Regions::kFiles))
    advice.emplace_back("Much is pages of files, which the kernel takes back when it needs room.");
  advice.push_back(
      allocator.route >= AllocatorInUse::kBuiltIn || allocator.description == &unknown_backend()
          ? "Next: we cannot profile this malloc. Run this again later, and see which part has grown."
          : cat("Next: to see what grows, and where: allocswap profile --pid ",
                inspection.processes[0].status.pid, " --duration 1m"));
  return advice;
}

Table region_table(const Regions& regions, const AllocatorInUse& allocator, const Style& style) {
  Table table({"resident", "share", "", "where"}, "rrll");
  const bool is_glibc = allocator.description->is_libc();
  for (size_t kind = 0; kind < kRegions.size(); ++kind) {
    const double share = regions.bytes[kind] / regions.resident();
    if (share == 0) continue;
    table.add({format_bytes(regions.bytes[kind]), format_percent(share),
               style.bar(share, style.width < 80 ? 0 : 16),
               cat(kind == Regions::kMainHeap && is_glibc ? "glibc's main arena" : kRegions[kind].words,
                   kind == Regions::kThreadHeaps ? cat(" (", plural(regions.thread_heaps, "heap"), ")") : "",
                   kind != Regions::kOtherAnonymous ? ""
                   : is_glibc                       ? ", with malloc's large blocks"
                                                    : ", with the allocator's heap")});
  }
  return table;
}

Table tree_table(const Inspection& inspection) {
  constexpr size_t kMostRows = 8;
  std::vector<InspectedProcess> processes = inspection.processes;
  std::stable_sort(processes.begin(), processes.end(), [](const auto& left, const auto& right) {
    return left.regions.resident() > right.regions.resident();
  });
  Table table({"process", "pid", "threads", "resident", "allocator"}, "lrrrl");
  for (const InspectedProcess& process : std::span(processes).first(std::min(kMostRows, processes.size()))) {
    table.add({shorten(printable(base_name(process.program)), 24), cat(process.status.pid),
               cat(process.status.threads), format_bytes(process.regions.resident()),
               process.allocator ? printable(cat(title_of(*process.allocator), " (",
                                                 kRoutes.at(process.allocator->route).key, ")"))
                                 : "hidden"});
  }
  if (processes.size() > kMostRows) table.add({cat("and ", processes.size() - kMostRows, " more")});
  return table;
}

Json regions_to_json(const Regions& regions) {
  Json json;
  for (size_t kind = 0; kind < kRegions.size(); ++kind)
    json[kRegions[kind].key] = std::llround(regions.bytes[kind]);
  json["thread_heaps"] = regions.thread_heaps;
  return json;
}

// Unless the heap was walked, live blocks and the allocator's spare memory look alike. So do large blocks and
// the program's own mappings.
MemoryParts parts_of(const Inspection& inspection) {
  const Regions& regions = inspection.regions;
  if (const std::optional<InspectedHeap>& heap = inspection.heap) {
    const double files = regions.bytes[Regions::kFiles],
                 walked = std::min(heap->walked, regions.resident() - files);
    const double live = std::min(heap->live, walked);
    return {regions.resident(), live, walked - live, regions.resident() - files - walked, files};
  }
  const auto& bytes = regions.bytes;
  const auto unless_much = [&](double doubtful, double known) {
    return doubtful <= regions.resident() / 20 ? std::optional(known) : std::nullopt;
  };
  return {regions.resident(),
          {},
          {},
          unless_much(bytes[Regions::kOtherAnonymous] + bytes[Regions::kUnknown],
                      bytes[Regions::kStacks] + bytes[Regions::kStatic] + bytes[Regions::kShared]),
          unless_much(bytes[Regions::kUnknown], bytes[Regions::kFiles])};
}

auto largest_holders(const InspectedHeap& heap) {
  constexpr size_t kMostHolders = 10;
  return std::span(heap.holders).first(std::min(kMostHolders, heap.holders.size()));
}

Json heap_to_json(const InspectedHeap& heap) {
  const auto if_examined = [&](double bytes) {
    return heap.has_examined ? Json(std::llround(bytes)) : Json();
  };
  Json holders = Json::array();
  for (const auto& [name, bytes] : largest_holders(heap))
    holders.push_back({{"name", name}, {"bytes", std::llround(bytes)}});
  return {{"lost_bytes", if_examined(heap.lost)},
          {"possibly_lost_bytes", if_examined(heap.possibly_lost)},
          {"free_bytes", std::llround(heap.free)},
          {"returnable_bytes", std::llround(heap.returnable)},
          {"holders", holders},
          {"not_examined", heap.not_examined ? Json(why_not_examined(*heap.not_examined)) : Json()}};
}

std::string lost_words(const InspectedHeap& heap) {
  Strings parts;
  if (heap.has_examined) {
    parts.push_back(cat(heap.lost > 0 ? format_bytes(heap.lost) : "none", " of what is live",
                        heap.possibly_lost > 0 ? cat(", and possibly ", format_bytes(heap.possibly_lost),
                                                     " whose pointers may be in registers")
                                               : ""));
  }
  if (heap.not_examined)
    parts.push_back(cat(heap.has_examined ? "some processes " : "",
                        "not examined: ", why_not_examined(*heap.not_examined)));
  return join(parts, "; ");
}

Table holder_table(const InspectedHeap& heap, const Style& style) {
  Table table({"live", "share", "held by"}, "rrl");
  for (const auto& [name, bytes] : largest_holders(heap)) {
    if (bytes >= heap.live / 100)
      table.add({format_bytes(bytes), format_percent(bytes / heap.live),
                 shorten(printable(name), std::max<size_t>(style.width, 40) - 20)});
  }
  return table;
}

Json inspected_to_json(const InspectedProcess& process) {
  const std::optional<AllocatorInUse>& allocator = process.allocator;
  return {{"pid", process.status.pid},
          {"parent_pid", process.status.parent},
          {"program", process.program},
          {"threads", process.status.threads},
          {"allocator", allocator ? Json(allocator->path) : Json()},
          {"route", allocator ? Json(kRoutes.at(allocator->route).key) : Json()},
          {"settings", allocator ? or_null(allocator->settings) : Json()},
          {"asks_for_huge_pages", process.asks_for_huge_pages},
          {"huge_pages_disabled", process.has_huge_pages_off},
          {"regions", regions_to_json(process.regions)}};
}

}  // namespace

std::string inspection_text(const Inspection& inspection, const Style& style) {
  const AllocatorInUse& allocator = main_allocator(inspection);
  const bool is_tree = inspection.processes.size() > 1;
  const std::string headline =
      cat(base_name(inspection.largest().program), is_tree ? ", the largest in the tree," : "", " runs on ",
          title_of(allocator), ": ", kRoutes.at(allocator.route).words, ".");
  std::string text = cat(style.bold(wrap(printable(headline), style.width)), "\n\n");
  const auto add = [&](std::string_view label, const std::string& value) {
    const std::string indent(label.size(), ' ');
    text += cat(style.dim(label), wrap(indent + printable(value), style.width, indent).substr(label.size()),
                "\n");
  };
  add(is_tree ? "tree of     " : "command     ", shorten(inspection.command, style.width - 12));
  add("malloc from ", allocator.path);
  add("settings    ", !allocator.settings ? "unknown, as the process has overwritten its environment"
                      : allocator.settings->empty() ? "none in its environment"
                                                    : shell_join(*allocator.settings));
  add("huge pages  ", huge_page_words(inspection));
  add("memory      ",
      cat(format_bytes(inspection.regions.resident()), " resident",
          is_tree ? cat(" in ", inspection.processes.size(), " processes; shared pages count once") : ""));
  const std::optional<InspectedHeap>& heap = inspection.heap;
  if (heap) {
    add("heap        ", cat(format_bytes(heap->live), " live, and ", format_bytes(heap->free),
                            " free, of which ", format_bytes(heap->returnable), " can be returned now"));
    add("lost        ", lost_words(*heap));
  }
  text += cat("\n", region_table(inspection.regions, allocator, style).to_text(style), "\n");
  if (const Table holders = holder_table(heap.value_or(InspectedHeap{}), style); !holders.empty())
    text += cat(holders.to_text(style), "\n");
  if (is_tree) text += cat(tree_table(inspection).to_text(style), "\n");
  for (const std::string& sentence : advice_on(inspection))
    text += style.paragraph(printable(sentence), "  ");
  return text;
}

std::string inspection_json(const Inspection& inspection) {
  const Regions& regions = inspection.regions;
  Json json{{"format_version", 1},
            {"pid", inspection.processes[0].status.pid},
            {"command", inspection.command},
            {"served_by", Json::object()},
            {"memory", parts_to_json(parts_of(inspection))},
            {"heap", inspection.heap ? heap_to_json(*inspection.heap) : Json()},
            {"regions", regions_to_json(regions)},
            {"huge_page_mode", inspection.huge_page_mode},
            {"huge_page_share", regions.huge / std::max(regions.anonymous, 1.0)},
            {"notes", advice_on(inspection)}};
  for (const InspectedProcess& process : inspection.processes) {
    if (process.allocator) json["served_by"][process.allocator->path] = title_of(*process.allocator);
    json["processes"].push_back(inspected_to_json(process));
  }
  return to_text(json);
}

}  // namespace allocswap
