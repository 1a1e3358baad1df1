# Written by `beltsort calibrate`. A key set in the config wins over this file.
{version: 1}
