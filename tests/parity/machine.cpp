// The least program whose trace holds the machine.
#include "tests/clients/hsa_client.h"

int main() {
  client::start();
  OK(hsa_shut_down());
}
