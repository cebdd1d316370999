from pointkit._cli import main

raise SystemExit(main())
