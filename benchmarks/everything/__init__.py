"""Every page action, command and public function, timed at three sizes."""
