#pragma once

// How tests script and inspect the fake NVML, the only one on which they may change a GPU's settings.
//
// It has the test driver's two GPUs, numbered the other way round, and its driver branch is "fake". In MIG mode a GPU
// has instances in slots 0 and 2.

extern "C" {

/// Forgets the scripted failures, the settings changed and the events queued.
void fake_nvml_reset();

/// Makes `function` return `status` until the next reset. "activation" stands for the second status of SetMigMode.
void fake_nvml_fail(const char* function, int status);

/// Queues an event of GPU 0, or of the system, for the sets that registered its type.
void fake_nvml_post(unsigned long long type, unsigned long long data);
void fake_nvml_post_system(unsigned long long type, unsigned gpu_id);

/// How many event sets are alive.
int fake_nvml_event_sets();
}
