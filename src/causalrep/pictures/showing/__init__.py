"""From a result on pictures to pictures: the report's sheets, and the files of `whatif`."""
