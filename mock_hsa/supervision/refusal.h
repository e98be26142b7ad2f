#pragma once

// Ends the process because of a bad tool or setting, which the caller has printed. The supervisor is told, so
// that it does not take the exit status for the program's. It is exported, for the agents.
extern "C" [[noreturn, gnu::visibility("default")]] void hsareplay_mock_refuse_input();
