#include "launcher/report/prometheus.h"

#include "support/escape.h"

namespace allocswap {
namespace {

class Exposition {
 public:
  explicit Exposition(const std::string& spec)
      : backend_(replace_all(replace_all(printable(spec), "\\", "\\\\"), "\"", "\\\"")) {}

  void begin(std::string_view name, std::string_view help) {
    name_ = cat("allocswap_", name);
    text += cat("# HELP ", name_, " ", help, "\n# TYPE ", name_,
                name.ends_with("_total") ? " counter\n" : " gauge\n");
  }
  void add(uint64_t value, std::string_view label = "", std::string_view label_value = "") {
    text += cat(name_, "{backend=\"", backend_, "\"",
                label.empty() ? "" : cat(",", label, "=\"", label_value, "\""), "} ", value, "\n");
  }

  std::string text;

 private:
  std::string backend_, name_;
};

}  // namespace

std::string prometheus_text(const LiveFigures& figures) {
  Exposition page(figures.spec);
  page.begin("processes", "Running processes that are recorded.");
  page.add(figures.processes);
  // Zeros would speak well of a backend that never reached the program.
  if (figures.processes == 0) return page.text;
  page.begin("allocations_total", "Calls that allocated a block.");
  page.add(figures.counts.allocations());
  page.begin("allocated_bytes_total", "Bytes that those calls asked for.");
  page.add(figures.counts.allocated_bytes());
  page.begin("frees_total", "Calls that freed a block.");
  page.add(figures.counts.frees());
  if (figures.live_bytes) {
    page.begin("live_bytes", "Bytes that were allocated while recording and are not yet freed.");
    page.add(std::llround(*figures.live_bytes));
  }
  page.begin("resident_bytes", "Resident memory, in parts that add up to the whole.");
  const MemoryParts& memory = figures.memory;
  double rest = memory.resident;
  for (const auto& [name, bytes] : {std::pair{"live", memory.live},
                                    {"allocator", memory.allocator},
                                    {"outside_malloc", memory.outside_malloc},
                                    {"files", memory.files}}) {
    if (bytes) page.add(std::llround(*bytes), "part", name);
    rest -= bytes.value_or(0);
  }
  page.add(std::llround(std::max(rest, 0.0)), "part", "unsplit");
  return page.text;
}

}  // namespace allocswap
