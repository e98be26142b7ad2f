# A GitHub Actions workflow for a project that tests its HSA tool with hsareplay. Copy it to
# .github/workflows/gpu-free-tests.yml, and set the repository's variable HSAREPLAY_GIT_URL to where you keep hsareplay.
name: GPU-free tests

on: [push, pull_request]

jobs:
  test:
    runs-on: ubuntu-latest
    container: debian:12
    env:
      HSAREPLAY_GIT_URL: ${{ vars.HSAREPLAY_GIT_URL }}
      HSAREPLAY_REF: main
    steps:
      - name: Install the tools
        run: |
          apt-get update
          apt-get install --yes --no-install-recommends ca-certificates git cmake make g++ zstd libgmock-dev libhsa-runtime-dev libdw1
      - uses: actions/checkout@v4
      - name: Fetch hsareplay
        id: source
        run: |
          git clone --depth 1 --branch "$HSAREPLAY_REF" "$HSAREPLAY_GIT_URL" /tmp/hsareplay
          echo "commit=$(git -C /tmp/hsareplay rev-parse HEAD)" >>"$GITHUB_OUTPUT"
      - uses: actions/cache@v4
        id: cache
        with:
          path: /opt/hsareplay
          key: hsareplay-${{ steps.source.outputs.commit }}
      - name: Build hsareplay
        if: steps.cache.outputs.cache-hit != 'true'
        working-directory: /tmp/hsareplay
        run: |
          ci/setup build
          cmake -S . -B build -DBUILD_TESTING=OFF
          cmake --build build -j "$(nproc)"
          cmake --install build --prefix /opt/hsareplay
      - name: Build and test
        run: |
          cmake -S . -B build -DCMAKE_PREFIX_PATH=/opt/hsareplay
          cmake --build build -j "$(nproc)"
          ctest --test-dir build -j "$(nproc)" --output-on-failure --no-tests=error --output-junit results.xml
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: results
          path: build/results.xml
