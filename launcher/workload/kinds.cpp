#include "launcher/workload/kinds.h"

namespace allocswap {

// Null unless the request is for that kind.
using WorkloadMaker = std::unique_ptr<Workload>(const WorkloadMeans& means);
WorkloadMaker make_soak, make_side_by_side, make_server, make_command;

std::unique_ptr<Workload> make_workload(const WorkloadMeans& means) {
  for (WorkloadMaker* make : {make_soak, make_side_by_side, make_server}) {
    if (auto workload = make(means)) return workload;
  }
  return make_command(means);
}

}  // namespace allocswap
