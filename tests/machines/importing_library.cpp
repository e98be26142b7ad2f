// Imports the function IMPORT, and never calls it.
#ifdef WEAK
extern "C" [[gnu::weak]] void IMPORT();
#else
extern "C" void IMPORT();
#endif

[[gnu::visibility("default")]] void neverCalled() { IMPORT(); }
