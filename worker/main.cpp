#include "compiler/workers/worker.hpp"

int main() { cupola::compiler::run_worker(); }
