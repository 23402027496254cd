from gpufs.cli import main

raise SystemExit(main())
