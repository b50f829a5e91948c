#include "execute/dispatch.hpp"

#include "checks/definedness.hpp"

namespace cupola::emulator {

#define CUPOLA_STEP(n)                           \
  case (n):                                      \
    next = op->run(warp, *op);                   \
    if (next != ++op || warp.is_tracking) break; \
    [[fallthrough]];
#define CUPOLA_STEPS_4(n) CUPOLA_STEP(n) CUPOLA_STEP((n) + 1) CUPOLA_STEP((n) + 2) CUPOLA_STEP((n) + 3)
#define CUPOLA_STEPS_16(n) CUPOLA_STEPS_4(n) CUPOLA_STEPS_4((n) + 4) CUPOLA_STEPS_4((n) + 8) CUPOLA_STEPS_4((n) + 12)
#define CUPOLA_STEPS_64(n) \
  CUPOLA_STEPS_16(n) CUPOLA_STEPS_16((n) + 16) CUPOLA_STEPS_16((n) + 32) CUPOLA_STEPS_16((n) + 48)

// Many processors, and more under a hypervisor, predict only that an indirect call goes where it went last time.
// So neighbouring ops are called from different places, each of which keeps its target in a loop.
void dispatch(Warp& warp, const Op* op) {
  for (const Op* next = nullptr; op; op = next) {
    if (warp.is_tracking) {
      next = op->flow == Flow::custom ? op->run(warp, *op) : run_tracking(warp, *op);
      continue;
    }
    switch (reinterpret_cast<std::uintptr_t>(op) / sizeof(Op) % 256) {
      CUPOLA_STEPS_64(0)  // NOLINT(bugprone-branch-clone)
      CUPOLA_STEPS_64(64)
      CUPOLA_STEPS_64(128)
      CUPOLA_STEPS_64(192)
      default: break;
    }
  }
}

}  // namespace cupola::emulator
