// Only a process's parent learns its exit status, and in a job that is a launcher. So each process notes its
// own in the run file, from where the supervisor can tell which rank failed.
#pragma once

// NOLINTNEXTLINE(readability-identifier-naming): the mock exports it. Safe in a signal handler.
extern "C" [[gnu::weak, gnu::visibility("default")]] void hsareplay_mock_note_exit(int status);
